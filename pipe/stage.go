package pipe

import (
	"context"
	"fmt"

	"github.com/gopipe/gopipe/internal/keyed"
)

// Stage is one entry of a dataset's map. Package stage has the built-in ones.
type Stage interface {
	// Bind checks the stage against the examples that v describes, and changes v to describe its output.
	// One stage may be bound to several datasets.
	Bind(ctx context.Context, v *View) error
}

// StageError is a stage's refusal to be bound.
type StageError struct {
	// Index is the stage's place in the map, from 0.
	Index int
	Err   error
}

func (e *StageError) Error() string { return fmt.Sprintf("map entry %d: %v", e.Index+1, e.Err) }

// Unwrap returns the stage's own error.
func (e *StageError) Unwrap() error { return e.Err }

// Derivation computes a field from others. It is a Stage by itself.
type Derivation struct {
	From []string
	// Field describes the result. It replaces the field of the same name, or else is added.
	Field Field
	// Length gives a sequence's steps from those of From[0]. Without it, finding them costs a pass over the data.
	Length func(steps int32) int32
	// Apply fills out from the columns of From, which it must not change. It sets out.Lengths, unless
	// Length has, calls out.Layout and writes every row. It runs on several batches at once, and a
	// row's result must depend on nothing but that row.
	Apply func(in []*Column, out *Column, rows *Rows) error
	// Recipe spells out all that Apply depends on. Passes over the result are cached only if it is set.
	Recipe string
}

// SameLength is the Length of a Derivation that keeps lengths.
func SameLength(steps int32) int32 { return steps }

// Rows is what a Derivation may know and say about the batch that it works on.
type Rows struct {
	key         keyed.Key
	firstRow    int64
	examples    []int64
	chunks      []uint32
	occurrences []uint32

	node    *node
	faults  []fault
	counts  tally
	scratch []any
}

// fault is why an example cannot be used.
type fault struct {
	row          int
	field, cause string
}

// Seed returns a row's random bits: a function of the job's seed, the epoch, the example, its occurrence and the stage.
func (r *Rows) Seed(row int) uint64 {
	var occurrence uint32
	if r.occurrences != nil {
		occurrence = r.occurrences[row]
	}
	key := r.key.With(uint64(r.firstRow + r.examples[row])).With(uint64(r.chunks[row])<<32 | uint64(occurrence))
	return uint64(key.With(uint64(r.node.stage)).Named(r.node.field.Name))
}

// Reject marks a row's example as invalid, with the cause and the fix. The row must still be written, with any values.
func (r *Rows) Reject(row int, format string, args ...any) {
	r.faults = append(r.faults, fault{row, r.node.inputs[0].Name, fmt.Sprintf(format, args...)})
}

// Count adds n to a figure that is logged at the end of the epoch.
func (r *Rows) Count(what string, n int) { r.counts.add(what, n) }

// Scratch returns memory that is the running Derivation's alone until Apply returns, and is reused by later calls.
func Scratch[T any](r *Rows) *T {
	scratch, ok := r.scratch[r.node.id].(*T)
	if !ok {
		scratch = new(T)
		r.scratch[r.node.id] = scratch
	}
	return scratch
}

type count struct {
	what string
	n    int
}

// tally holds a few named counts, in the order in which they first came.
type tally []count

func (t *tally) add(what string, n int) {
	if n == 0 {
		return
	}
	for i := range *t {
		if (*t)[i].what == what {
			(*t)[i].n += n
			return
		}
	}
	*t = append(*t, count{what, n})
}

func (t *tally) addAll(other tally) {
	for _, c := range other {
		t.add(c.what, c.n)
	}
}
