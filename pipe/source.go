package pipe

import (
	"context"

	"github.com/gopipe/gopipe/sharding"
)

// Source offers examples by index. It is safe for concurrent use, and holds little more than
// its examples' lengths in memory.
type Source interface {
	// Fields describes every example. The caller must not change the result.
	Fields() []Field
	// Len returns the number of examples.
	Len() int
	// Lengths returns each example's number of steps in a sequence field.
	// The caller must not change the result.
	Lengths(ctx context.Context, field string) ([]int32, error)
	// Read fills dst with the examples ids, in that order, a column for each of Fields.
	// It copies all values and keeps no reference to ids or dst. Damage is an error that names the file.
	Read(ctx context.Context, ids []int64, dst *Batch) error
	// Close releases files and mappings. No Read may be running.
	Close() error
}

// Lookahead is a Source that decodes by block, and so gains from knowing what will be read.
type Lookahead interface {
	Source
	// Expect announces the examples that will be read next, roughly in order, and replaces any
	// earlier announcement. It is a hint only: any Read stays valid. The source may keep ids.
	Expect(ids []int64)
}

// Projector is a Source that gains from reading only some of its fields.
type Projector interface {
	Source
	// Project returns the same examples with at least the named fields; with none, tags are all that
	// is wanted. The result shares the receiver's files and announcements, and is never closed.
	Project(fields []string) Source
}

// Identified is a Source whose slow indexing passes may be cached.
type Identified interface {
	Source
	// Identity changes whenever the examples may have: with a path, size, time or option. It is empty if unknown.
	Identity() string
}

// Weighted is a Source made of parts that an epoch draws from unevenly.
type Weighted interface {
	Source
	// Parts lists the runs of examples in order; their lengths add up to Len.
	Parts() []sharding.Part
}

// Scanner is a Source without an index: its Len is -1, and Lengths and Read fail.
type Scanner interface {
	Source
	// Scan yields all examples from the first, the same on every call, and may run several times at once.
	// A batch is valid until the next.
	Scan(ctx context.Context) Stream[*Batch]
}

// Sink takes examples in order and stores them. Nothing is visible at its target before Commit.
type Sink interface {
	// Write appends the batch's examples. It keeps no reference to b.
	Write(ctx context.Context, b *Batch) error
	// Commit makes the whole output appear.
	Commit() error
	// Close discards the output unless it was committed.
	Close() error
}
