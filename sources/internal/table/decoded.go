package table

import (
	"context"
	"slices"

	"github.com/gopipe/gopipe/internal/blocks"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/cell"
)

// decoded reads through the block cache. A block is some columns of a batch, as cells row by row.
type decoded struct {
	*table
	cache  *blocks.Cache
	stores []*store
	// homes gives each leaf's store, and its place among the cells of a row there.
	homes []home
}

type home struct{ store, cell int }

func newDecoded(t *table) *decoded {
	d := &decoded{table: t}
	var stores []blocks.Store
	byColumn := map[int]int{}
	for _, l := range t.leaves {
		group := 0
		if t.Columnar {
			group = l.column
		}
		index, ok := byColumn[group]
		if !ok {
			index, byColumn[group] = len(stores), len(stores)
			d.stores = append(d.stores, &store{table: t, spills: map[int]*spill{}})
			stores = append(stores, d.stores[index])
		}
		s := d.stores[index]
		d.homes = append(d.homes, home{index, len(s.held)})
		if s.held = append(s.held, l); !slices.Contains(s.columns, l.column) {
			s.columns = append(s.columns, l.column)
		}
	}
	d.cache = blocks.New(blocks.Shared(int64(t.options.Memory)), t.Len(), stores...)
	return d
}

func (d *decoded) expect(ids []int64) { d.cache.Expect(ids) }

func (d *decoded) close() {
	d.cache.Close()
	for _, s := range d.stores {
		s.closeSpills()
	}
}

func (d *decoded) read(ctx context.Context, ids []int64, wanted []int, columns []*pipe.Column, s *scratch) error {
	s.pieces = slices.Grow(s.pieces[:0], len(ids))[:len(ids)]
	s.cells = slices.Grow(s.cells[:0], len(ids))[:len(ids)]
	at := home{store: -1}
	for c, column := range columns {
		want := d.homes[wanted[c]]
		if want.store != at.store || want.cell < at.cell {
			if err := d.fetch(ctx, want.store, ids, s); err != nil {
				return err
			}
			at = home{store: want.store}
		}
		for ; at.cell <= want.cell; at.cell++ {
			for i := range ids {
				s.cells[i], s.pieces[i] = cell.Next(s.pieces[i])
			}
		}
		cell.Fill(column, s.cells)
	}
	d.cache.Done(ids)
	return nil
}

// fetch sets s.pieces to copies of the examples' rows in one store. The rows themselves would keep
// their whole blocks in memory, and one shuffled batch can touch every block.
func (d *decoded) fetch(ctx context.Context, store int, ids []int64, s *scratch) error {
	s.copied = s.copied[:0]
	for i, id := range ids {
		batch, row := d.locate(id)
		piece, err := d.cache.Piece(ctx, store, batch, id)
		start := len(s.copied)
		if s.copied = append(s.copied, piece...); err == nil && len(piece) == 0 {
			s.copied, err = d.stores[store].appendSpilled(s.copied, batch, row)
		}
		if err != nil {
			return err
		}
		s.pieces[i] = s.copied[start:]
	}
	return nil
}
