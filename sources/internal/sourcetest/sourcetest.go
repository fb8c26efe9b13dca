// Package sourcetest holds what the tests of sources share.
package sourcetest

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"go.uber.org/goleak"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// T is what testing.T and rapid.T share.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

// Write stores content under dir, with any folders that name needs, and returns its path.
func Write[C string | []byte](t T, dir, name string, content C) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.RemoveAll(path)) // ext4 syncs a file that is overwritten
	Check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Check ends the test on an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Refused ends the test unless err is one line that holds all the parts.
func Refused(t T, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), "\n") || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Fatalf("got the error %v, want one line with %q", err, parts)
	}
}

// Equal ends the test unless both lists of rows are the same.
func Equal(t T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d rows:\n%.2000s\nwant %d:\n%.2000s", len(got), strings.Join(got, "\n"), len(want), strings.Join(want, "\n"))
	}
}

// Drain returns all of a source's rows and closes it. It takes the results of a call that opens one.
// It fails if Lengths disagrees with what is read.
func Drain(source pipe.Source, err error) (rows []string, _ error) {
	if err != nil {
		return nil, err
	}
	defer source.Close()
	ctx := context.Background()
	if scanner, ok := source.(pipe.Scanner); ok {
		for batch, err := range scanner.Scan(ctx) {
			if err != nil {
				return rows, err
			}
			rows = append(rows, Format(batch)...)
		}
		return rows, nil
	}
	err = gather.Each(ctx, source, func(batch *pipe.Batch) error {
		for _, column := range batch.Columns {
			lengths, err := source.Lengths(ctx, column.Name)
			if err != nil {
				return err
			}
			if len(lengths) != source.Len() || !slices.Equal(lengths[batch.IDs[0]:][:batch.Len()], column.Lengths) {
				panic(fmt.Sprintf("the lengths of %q are not those of its rows", column.Name))
			}
		}
		rows = append(rows, Format(batch)...)
		return nil
	})
	return rows, err
}

// Read returns the rows ids of a source.
func Read(t T, source pipe.Source, ids ...int64) []string {
	t.Helper()
	var batch pipe.Batch
	Check(t, source.Read(t.Context(), ids, &batch))
	if !slices.Equal(batch.IDs, ids) {
		t.Fatalf("asked for the examples %v, got %v", ids, batch.IDs)
	}
	return Format(&batch)
}

// Format gives each row as `TAG: a="text" b=[[1 2] [3 null]]`.
func Format(batch *pipe.Batch) []string {
	rows := make([]string, batch.Len())
	for row := range rows {
		rows[row] = batch.Tags.At(row) + ":"
		for i := range batch.Columns {
			rows[row] += " " + batch.Columns[i].Name + "=" + formatCell(&batch.Columns[i], row)
		}
	}
	return rows
}

var goTypes = map[pipe.DType]any{
	pipe.Bool: false, pipe.Int8: int8(0), pipe.Int16: int16(0), pipe.Int32: int32(0), pipe.Int64: int64(0),
	pipe.Uint8: uint8(0), pipe.Uint16: uint16(0), pipe.Uint32: uint32(0), pipe.Uint64: uint64(0), pipe.Float32: float32(0), pipe.Float64: 0.0,
}

func formatCell(c *pipe.Column, row int) string {
	values := make([]string, int(c.Lengths[row])*c.StepSize())
	for i := range values {
		if c.Type == pipe.String {
			values[i] = fmt.Sprintf("%q", c.TextAt(row, i))
		} else {
			values[i] = fmt.Sprint(reflect.NewAt(reflect.TypeOf(goTypes[c.Type]), unsafe.Pointer(&c.Row(row)[i*c.Type.Size()])).Elem())
		}
	}
	for _, null := range gather.NullsOf(c, row) {
		if null.Value == pipe.WholeRow {
			return "null"
		}
		values[null.Value] = "null"
	}
	if c.Sequence {
		return nest(values, append([]int{int(c.Lengths[row])}, c.Shape...))
	}
	return nest(values, c.Shape)
}

func nest(values []string, axes []int) string {
	if len(axes) == 0 {
		return values[0]
	}
	items := make([]string, axes[0])
	for i := range items {
		size := len(values) / axes[0]
		items[i] = nest(values[i*size:][:size], axes[1:])
	}
	return "[" + strings.Join(items, " ") + "]"
}

// Main runs a package's tests with a fixed seed for its properties, and fails if they leave a goroutine behind.
func Main(m *testing.M) {
	if seed := flag.Lookup("rapid.seed"); seed != nil {
		_ = seed.Value.Set("1") // the command line is parsed later, and wins
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop"), goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

// Survives reads the start of a file that may be damaged in any way. An error must be one line that names it.
func Survives(t T, path string) {
	t.Helper()
	options := sources.Options{Log: slog.New(slog.DiscardHandler), Limits: sources.Limits{Sequence: 1 << 20, Chunk: 1 << 22}}
	source, err := sources.Open(t.Context(), []string{path}, options)
	if err == nil {
		defer source.Close()
		var batch pipe.Batch
		for id := int64(0); id < int64(min(source.Len(), 16)) && err == nil; id++ {
			err = source.Read(t.Context(), []int64{id}, &batch)
		}
	}
	if err != nil {
		Refused(t, err, path)
	}
}
