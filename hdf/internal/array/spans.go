package array

import (
	"context"
	"math"
	"sort"
)

// startEvery trades the sum of a few lengths, all in one cache line, for 7 bytes an example.
const startEvery = 8

// Spans cuts rows into sequences that lie end to end. A nil Spans makes each row an example.
type Spans struct {
	Lengths []int32
	// Rows is the sum of the lengths.
	Rows int64
	// starts gives the first row of every startEvery-th sequence.
	starts []int64
}

// ReadSpans returns the Spans in each column of a, a table of lengths with one or two axes.
func ReadSpans(ctx context.Context, a *Array) ([]*Spans, error) {
	if a.Scalar || len(a.Shape) > 1 || a.rowBytes == 0 {
		return nil, a.Errorf("it has the shape %v: store a row a sequence and a column a field", a.dataset.Dims)
	}
	if err := a.checkSize(); err != nil {
		return nil, err
	}
	columns := make([]*Spans, product(1, a.Shape))
	for c := range columns {
		columns[c] = &Spans{Lengths: make([]int32, a.Rows), starts: make([]int64, (a.Rows+startEvery-1)/startEvery)}
	}
	done := 0
	return columns, a.EachInteger(ctx, func(values []int64) error {
		n := len(values) / len(columns)
		for c, spans := range columns {
			lengths, rows := spans.Lengths[done:][:n], spans.Rows
			for i := range lengths {
				length := values[i*len(columns)+c]
				if uint64(length) > math.MaxInt32 {
					return a.Errorf("corrupt (sequence %d has the length %d): write the file again", done+i, length)
				}
				if id := uint(done + i); id%startEvery == 0 {
					spans.starts[id/startEvery] = rows
				}
				lengths[i] = int32(length)
				rows += length
			}
			spans.Rows = rows
		}
		done += n
		return nil
	})
}

// of returns the rows of an example.
func (s *Spans) of(id int64) (first, n int64) {
	if s == nil {
		return id, 1
	}
	first = s.starts[uint64(id)/startEvery]
	for _, length := range s.Lengths[id&^(startEvery-1) : id] {
		first += int64(length)
	}
	return first, int64(s.Lengths[id])
}

// within returns the examples that have rows from first up to end.
func (s *Spans) within(first, end int64) (firstID, endID int64) {
	if s == nil {
		return first, end
	}
	firstID = int64(sort.Search(len(s.Lengths), func(id int) bool { at, n := s.of(int64(id)); return at+n > first }))
	endID = int64(sort.Search(len(s.Lengths), func(id int) bool { at, _ := s.of(int64(id)); return at >= end }))
	return firstID, endID
}
