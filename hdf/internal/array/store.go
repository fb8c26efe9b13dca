package array

import (
	"context"
	"errors"

	"github.com/gopipe/gopipe/internal/blocks"
)

// store offers a column's stored bytes to the block cache. They are converted only when an example
// is read, so 16-bit floats take half of the budget.
type store struct {
	*Array
	spans *Spans
}

func (s store) Blocks(id int64) (first, end int) {
	row, n := s.spans.of(id)
	if n == 0 {
		return 0, 0
	}
	return int(row / s.blockRows), int((row+n-1)/s.blockRows) + 1
}

func (s store) Examples(block int) (first, end int64) {
	row := int64(block) * s.blockRows
	return s.spans.within(row, min(row+s.blockRows, s.Rows))
}

func (s store) Size() int64 { return s.Rows * int64(s.rowBytes) }

func (s store) Decode(_ context.Context, block int) (blocks.Block, error) {
	first := int64(block) * s.blockRows
	n := min(s.blockRows, s.Rows-first)
	b := &rowBlock{s, first, make([]byte, int(n)*s.rowBytes)}
	if err := s.readStored(b.stored, first, n); errors.Is(err, errUnwritten) {
		b.stored = nil
	} else if err != nil {
		return nil, err
	}
	return b, nil
}

// rowBlock is the stored bytes of some rows. It is empty for Variable elements that only libhdf5 can read.
type rowBlock struct {
	store  store
	first  int64
	stored []byte
}

func (b *rowBlock) Size() int { return len(b.stored) }

func (b *rowBlock) Piece(id int64) []byte {
	first, n := b.store.spans.of(id)
	offset := func(row int64) int64 { return min(max((row-b.first)*int64(b.store.rowBytes), 0), int64(len(b.stored))) }
	return b.stored[offset(first):offset(first+n)]
}
