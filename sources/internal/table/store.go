package table

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/gopipe/gopipe/internal/blocks"
	"github.com/gopipe/gopipe/internal/mapped"
	"github.com/gopipe/gopipe/sources/internal/cell"
)

// store is the blocks.Store of the columns that are decoded together.
type store struct {
	*table
	columns []int
	held    []*leaf

	spillMu sync.Mutex
	spills  map[int]*spill
}

// cellOverhead is roughly what a cell adds to its values.
const cellOverhead = 4

func (s *store) Blocks(id int64) (first, end int) {
	batch, _ := s.locate(id)
	return batch, batch + 1
}

func (s *store) Examples(batch int) (first, end int64) {
	return s.ends[batch] - s.Rows[batch], s.ends[batch]
}

func (s *store) estimate(batch int) int64 {
	return s.File.Size(batch, s.columns) + s.Rows[batch]*cellOverhead*int64(len(s.held))
}

func (s *store) Size() (total int64) {
	for batch := range s.Rows {
		total += s.estimate(batch)
	}
	return total
}

// rowBlock is a decoded batch. One without rows stands for a batch that has been spilled.
type rowBlock struct {
	first  int64
	starts []uint32
	data   []byte
}

func (b *rowBlock) Size() int { return cap(b.data) + 4*cap(b.starts) }

func (b *rowBlock) Piece(id int64) []byte {
	if b.starts == nil {
		return nil
	}
	return b.data[b.starts[id-b.first]:b.starts[id-b.first+1]]
}

var errTooLarge = errors.New("too large for the budget")

func (s *store) Decode(ctx context.Context, batch int) (blocks.Block, error) {
	most := min(int64(s.options.Memory)/2, math.MaxUint32)
	if size := s.estimate(batch); size >= 0 && size <= most && s.spillOf(batch) == nil {
		first, _ := s.Examples(batch)
		b := &rowBlock{first: first, starts: make([]uint32, 1, s.Rows[batch]+1), data: make([]byte, 0, size)}
		err := s.eachPiece(ctx, batch, func(piece []byte) error {
			if int64(len(b.data)+len(piece)) > most {
				return errTooLarge
			}
			b.data = append(b.data, piece...)
			b.starts = append(b.starts, uint32(len(b.data)))
			return nil
		})
		if !errors.Is(err, errTooLarge) {
			if cap(b.data) > len(b.data)+len(b.data)/4 {
				b.data = slices.Clone(b.data)
			}
			return b, err
		}
	}
	return &rowBlock{}, s.spillBatch(ctx, batch)
}

func (s *store) eachPiece(ctx context.Context, batch int, visit func(piece []byte) error) error {
	var values cell.Values
	var piece []byte
	roots := make([]*node, len(s.held))
	return s.scan(ctx, batch, s.columns, func(arrays []arrow.Array, first int64) error {
		for i, l := range s.held {
			roots[i] = l.bind(arrays[slices.Index(s.columns, l.column)])
		}
		for row := range arrays[0].Len() {
			piece = piece[:0]
			for i, l := range s.held {
				steps, err := l.steps(roots[i], row, s.options.Limits.Sequence)
				if values.Reset(); err == nil {
					err = l.read(roots[i], row, &values)
				}
				if err != nil {
					return s.badRow(first+int64(row), l, err)
				}
				piece = values.Append(piece, steps)
			}
			if err := visit(piece); err != nil {
				return err
			}
		}
		return nil
	})
}

// spill is a batch that would fill the budget by itself. It is decoded once, into a temporary
// file that holds its rows and, from startsAt, where each of them starts.
type spill struct {
	file     *mapped.File
	startsAt int64
}

func (s *store) spillOf(batch int) *spill {
	s.spillMu.Lock()
	defer s.spillMu.Unlock()
	return s.spills[batch]
}

// spillBatch never runs twice at once for a batch, since the cache decodes a block one at a time.
func (s *store) spillBatch(ctx context.Context, batch int) error {
	if s.spillOf(batch) != nil {
		return nil
	}
	size, starts := int64(0), make([]byte, 8)
	file, err := mapped.Spill(s.Path, func(w io.Writer) error {
		err := s.eachPiece(ctx, batch, func(piece []byte) error {
			size += int64(len(piece))
			starts = binary.LittleEndian.AppendUint64(starts, uint64(size))
			_, err := w.Write(piece)
			return err
		})
		if err == nil {
			_, err = w.Write(starts)
		}
		return err
	})
	if err != nil {
		return err
	}
	s.spillMu.Lock()
	defer s.spillMu.Unlock()
	s.spills[batch] = &spill{file, size}
	return nil
}

func (s *store) appendSpilled(dst []byte, batch, row int) ([]byte, error) {
	spilled := s.spillOf(batch)
	err := spilled.file.Use(func(data []byte) error {
		starts := data[spilled.startsAt+8*int64(row):]
		dst = append(dst, data[binary.LittleEndian.Uint64(starts):binary.LittleEndian.Uint64(starts[8:])]...)
		return nil
	})
	return dst, err
}

func (s *store) closeSpills() {
	for _, spilled := range s.spills {
		_ = spilled.file.Close() // nothing of the user's is in it
	}
}
