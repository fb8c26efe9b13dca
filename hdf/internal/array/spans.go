package array

import (
	"context"
	"math"
	"slices"
	"sort"

	"github.com/gopipe/gopipe/hdf/internal/memhint"
)

// Spans cuts rows into sequences that lie end to end. A nil Spans makes each row an example.
type Spans struct {
	// Rows is the sum of the lengths.
	Rows     int64
	examples int
	// starts has the low 32 bits of each example's first row, and then of Rows, at every stride-th place.
	// A file's Spans share it, so that one cache line locates all fields of an example.
	starts []uint32
	stride int64
	// wraps lists the examples at which the high bits have grown by one.
	wraps []int64
}

// ReadSpans returns the Spans in each column of a, a table of lengths with one or two axes.
func ReadSpans(ctx context.Context, a *Array) ([]*Spans, error) {
	if a.Scalar || len(a.Shape) > 1 || a.rowBytes == 0 {
		return nil, a.Errorf("it has the shape %v: store a row a sequence and a column a field", a.dataset.Dims)
	}
	if err := a.checkSize(); err != nil {
		return nil, err
	}
	width := int(product(1, a.Shape))
	starts := memhint.Make[uint32]((int(a.Rows) + 1) * width)
	columns := make([]*Spans, width)
	for c := range columns {
		columns[c] = &Spans{examples: int(a.Rows), starts: starts[c:], stride: int64(width)}
	}
	done := 0
	return columns, a.EachInteger(ctx, func(lengths []int64) error {
		ends := starts[done+width:][:len(lengths)]
		for c, spans := range columns {
			rows := spans.Rows
			for i := c; i < len(lengths); i += width {
				if uint64(lengths[i]) > math.MaxInt32 {
					return a.Errorf("corrupt (sequence %d has the length %d): write the file again", (done+i)/width, lengths[i])
				}
				if rows += lengths[i]; rows>>32 > int64(len(spans.wraps)) {
					spans.wraps = append(spans.wraps, int64((done+i)/width+1))
				}
				ends[i] = uint32(rows)
			}
			spans.Rows = rows
		}
		done += len(lengths)
		return nil
	})
}

func (s *Spans) length(id int64) int32 {
	return int32(s.starts[(id+1)*s.stride] - s.starts[id*s.stride])
}

// lengths returns a new list each time: it is as large as the Spans, and callers keep it themselves.
func (s *Spans) lengths() []int32 {
	lengths := memhint.Make[int32](s.examples)
	starts, stride := s.starts, int(s.stride)
	for id := range lengths {
		lengths[id] = int32(starts[(id+1)*stride] - starts[id*stride])
	}
	return lengths
}

// of returns the rows of an example.
func (s *Spans) of(id int64) (first, n int64) {
	if s == nil {
		return id, 1
	}
	return s.span(id)
}

func (s *Spans) span(id int64) (first, n int64) {
	high, _ := slices.BinarySearch(s.wraps, id+1)
	return int64(high)<<32 + int64(s.starts[id*s.stride]), int64(s.length(id))
}

// within returns the examples that have rows from first up to end.
func (s *Spans) within(first, end int64) (firstID, endID int64) {
	if s == nil {
		return first, end
	}
	firstID = int64(sort.Search(s.examples, func(id int) bool { at, n := s.of(int64(id)); return at+n > first }))
	endID = int64(sort.Search(s.examples, func(id int) bool { at, _ := s.of(int64(id)); return at >= end }))
	return firstID, endID
}
