package table

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/gopipe/gopipe/sources"
)

// File is a table that is stored in batches of rows.
type File struct {
	Path   string
	Schema *arrow.Schema
	// Rows gives each batch's number of rows.
	Rows []int64
	// Columnar says that a column can be decoded without the others.
	Columnar bool
	// Size estimates the decoded bytes of some columns in a batch.
	Size func(batch int, columns []int) int64
	// Scan decodes some columns of a batch, in one or more runs of rows. The arrays, one for each of
	// columns, are valid during visit. Errors of visit are returned as they are, and others name the file.
	Scan func(ctx context.Context, batch int, columns []int, visit func([]arrow.Array) error) error
	// InPlace is set where batches cost nothing to load. It calls use with a way to load them,
	// and a key that stays the same while what was loaded before stays valid.
	InPlace func(use func(key uintptr, load func(batch int) (arrow.RecordBatch, error)) error) error
	Close   func() error
}

// Guard runs work, and reports a panic as damage to the file: that is how Arrow's readers meet it.
func Guard(path string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Corrupt(path, cause)
		}
	}()
	return work()
}

// Corrupt is the error for a file that a decoder has failed on.
func Corrupt(path string, cause any) error {
	if err, ok := cause.(error); ok {
		if excess, ok := errors.AsType[excessError](err); ok {
			return fmt.Errorf("%s %w", path, excess)
		}
	}
	return fmt.Errorf("%s is corrupt (%.200s): copy or write it again", path, fmt.Sprint(cause))
}

type excessError struct{ size, limit sources.Bytes }

func (e excessError) Error() string {
	return fmt.Sprintf("needs %v decoded at once, above the limit of %v: raise limits.chunk, unless the file is corrupt", e.size, e.limit)
}

// CheckChunk refuses to decode more than limit at once.
func CheckChunk(path string, size int64, limit sources.Bytes) error {
	if size < 0 || size > int64(limit) {
		return Corrupt(path, excessError{sources.Bytes(size), limit})
	}
	return nil
}

// Allocator is Arrow's plain allocator with a limit, past which it panics with an error that Corrupt words.
type Allocator struct {
	memory.GoAllocator
	Limit sources.Bytes
}

// Allocate implements memory.Allocator.
func (a *Allocator) Allocate(size int) []byte {
	a.check(size)
	return a.GoAllocator.Allocate(size)
}

// Reallocate implements memory.Allocator.
func (a *Allocator) Reallocate(size int, old []byte) []byte {
	a.check(size)
	return a.GoAllocator.Reallocate(size, old)
}

func (a *Allocator) check(size int) {
	if int64(size) > int64(a.Limit) {
		panic(excessError{sources.Bytes(size), a.Limit})
	}
}
