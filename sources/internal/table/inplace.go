package table

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/cell"
)

// A batch's nodes are kept if it has so many rows, or is among the first so many. Keeping
// them for a file that was written a row at a time would cost a kilobyte an example.
const (
	rowsWorthKeeping = 128
	batchesKept      = 1024
)

// inPlace copies values straight from the file's mapping into the batch.
type inPlace struct {
	*table
	boundMu sync.Mutex
	key     uintptr
	bound   map[int][]*node
}

// place is where an example lies: a root for each leaf, and a row.
type place struct {
	roots []*node
	row   int
}

func (*inPlace) expect([]int64) {}
func (*inPlace) close()         {}

func (p *inPlace) read(_ context.Context, ids []int64, wanted []int, columns []*pipe.Column, s *scratch) error {
	return p.InPlace(func(key uintptr, load func(int) (arrow.RecordBatch, error)) error {
		return Guard(p.Path, func() error {
			defer func() { clear(s.places) }() // they point into the mapping
			if err := p.find(ids, key, load, s); err != nil {
				return err
			}
			for c, column := range columns {
				if err := p.fill(column, wanted[c], ids, s); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (p *inPlace) find(ids []int64, key uintptr, load func(int) (arrow.RecordBatch, error), s *scratch) error {
	p.boundMu.Lock()
	defer p.boundMu.Unlock()
	if p.key != key {
		p.key, p.bound = key, map[int][]*node{}
	}
	s.places = s.places[:0]
	var roots []*node
	last := -1
	for _, id := range ids {
		batch, row := p.locate(id)
		if batch != last {
			last, roots = batch, p.bound[batch]
		}
		if roots == nil {
			record, err := load(batch)
			if err != nil {
				return err
			}
			roots = make([]*node, len(p.leaves))
			for i, l := range p.leaves {
				if roots[i] = l.bind(record.Column(l.column)); int64(roots[i].length) != p.Rows[batch] {
					return Corrupt(p.Path, fmt.Sprintf("column %q has %d of batch %d's %d rows", l.Name, roots[i].length, batch, p.Rows[batch]))
				}
			}
			if p.Rows[batch] >= rowsWorthKeeping || len(p.bound) < batchesKept {
				p.bound[batch] = roots
			}
		}
		s.places = append(s.places, place{roots, row})
	}
	return nil
}

func (p *inPlace) fill(column *pipe.Column, index int, ids []int64, s *scratch) error {
	l := p.leaves[index]
	for i, at := range s.places {
		steps, err := l.steps(at.roots[index], at.row, p.options.Limits.Sequence)
		if err != nil {
			return p.badRow(ids[i], l, err)
		}
		column.Lengths[i] = int32(steps)
	}
	column.Layout()
	values := cell.Values{Text: &column.Text, Nulls: s.values.Nulls}
	for i, at := range s.places {
		if values.Reset(); l.Type != pipe.String {
			values.Data = slices.Clip(column.Row(i))[:0]
		}
		if err := l.read(at.roots[index], at.row, &values); err != nil {
			return p.badRow(ids[i], l, err)
		}
		for _, null := range values.Nulls {
			column.Nulls = append(column.Nulls, pipe.Null{Row: i, Value: null})
		}
	}
	s.values.Nulls = values.Nulls
	return nil
}
