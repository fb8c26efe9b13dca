package array

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/blocks"
	"github.com/gopipe/gopipe/pipe"
)

// Column reads one field of every example from one array. It is safe for concurrent use.
type Column struct {
	store
	cache *blocks.Cache
	slot  int

	lists struct {
		sync.Mutex
		lengths []int32
	}
}

// NewColumn returns a column whose examples are the spans of a.
func NewColumn(a *Array, spans *Spans) *Column { return &Column{store: store{a, spans}} }

// Cache gives the columns that are read by block one cache, and returns it. It is nil if there are none.
func Cache(budget *blocks.Budget, examples int, columns []*Column) *blocks.Cache {
	var stores []blocks.Store
	var cached []*Column
	for _, c := range columns {
		if c.access == throughChunks || c.access == throughLibrary && !c.Type.Variable {
			c.slot, stores, cached = len(stores), append(stores, c.store), append(cached, c)
		}
	}
	if stores == nil {
		return nil
	}
	cache := blocks.New(budget, examples, stores...)
	for _, c := range cached {
		c.cache = cache
	}
	return cache
}

// Lengths returns each example's steps. The caller must not change the result.
func (c *Column) Lengths(ctx context.Context) ([]int32, error) {
	if c.spans != nil {
		return c.spans.lengths(), nil
	}
	c.lists.Lock()
	defer c.lists.Unlock()
	if c.lists.lengths != nil {
		return c.lists.lengths, nil
	}
	lengths := make([]int32, 0, c.Rows)
	add := func(n int64) { lengths = append(lengths, int32(min(n, math.MaxInt32))) }
	err := c.eachBlock(ctx, func(stored []byte, first, n int64) error {
		if stored == nil {
			return c.eachElement(nil, nil, first, n, func(list []byte) { add(int64(len(list) / c.Type.Size)) })
		}
		for ; len(stored) > 0; stored = stored[referenceBytes:] {
			add(referencedLength(stored))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.lists.lengths = lengths
	return lengths, nil
}

// Read fills dst, which Batch.Reset has prepared, with the examples ids.
func (c *Column) Read(ctx context.Context, ids []int64, dst *pipe.Column) error {
	if c.spans != nil {
		for row, id := range ids {
			dst.Lengths[row] = c.spans.length(id)
		}
	} else if c.IsList() {
		lengths, err := c.Lengths(ctx)
		if err != nil {
			return err
		}
		for row, id := range ids {
			dst.Lengths[row] = lengths[id]
		}
	}
	if err := c.layOut(ids, dst); err != nil {
		return err
	}
	switch {
	case c.Type.IsString():
		return c.AppendText(ctx, ids, &dst.Text)
	case c.IsList():
		row := 0
		return c.eachElementOf(ctx, ids, func(list []byte) {
			// The length was read earlier, from a file that may have changed since.
			convert(dst.Row(row), list[:min(len(list), int(dst.Lengths[row])*c.Type.Size)], &c.Type)
			row++
		})
	case c.cache != nil:
		return c.readCached(ctx, ids, dst)
	default:
		return c.backing.mapping.Use(func(file []byte) error {
			c.readMapped(file, ids, dst)
			return nil
		})
	}
}

// layOut sizes dst for its Lengths, unless one is above the limit.
func (a *Array) layOut(ids []int64, dst *pipe.Column) error {
	if len(ids) > 0 {
		longest := slices.Max(dst.Lengths)
		step := int64(max(dst.StepSize()*max(dst.Type.Size(), a.Type.Size), 1))
		if size := product(step, []int32{longest}); size > int64(a.file.limits.Sequence) {
			return a.tooLarge(fmt.Sprintf("sequence %d", ids[slices.Index(dst.Lengths, longest)]), size, "sequence", a.file.limits.Sequence)
		}
	}
	dst.Layout()
	return nil
}

func (c *Column) readCached(ctx context.Context, ids []int64, dst *pipe.Column) error {
	for row, id := range ids {
		out := dst.Row(row)
		for block, end := c.Blocks(id); block < end; block++ {
			stored, err := c.cache.Piece(ctx, c.slot, block, id)
			if err != nil {
				return err
			}
			out = out[convert(out, stored, &c.Type):]
		}
	}
	return nil
}

// AppendText appends the strings of the examples ids to dst.
func (c *Column) AppendText(ctx context.Context, ids []int64, dst *pipe.Strings) error {
	if c.access == throughMapping && !c.Type.Variable {
		return c.backing.mapping.Use(func(file []byte) error {
			c.appendMappedFixed(file, ids, dst)
			return nil
		})
	}
	return c.eachElementOf(ctx, ids, dst.Append)
}

// eachElementOf passes the strings or lists of the examples ids to use.
func (c *Column) eachElementOf(ctx context.Context, ids []int64, use func([]byte)) error {
	return c.backing.mapping.Use(func(file []byte) error {
		if c.access == throughMapping {
			return c.eachMappedElement(file, ids, use)
		}
		for _, id := range ids {
			first, n := c.spans.of(id)
			var err error
			switch {
			case n == 0:
			case c.cache != nil:
				err = c.eachCachedElement(ctx, file, id, use)
			default:
				err = c.eachElement(file, nil, first, n, use)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Column) eachCachedElement(ctx context.Context, file []byte, id int64, use func([]byte)) error {
	row, n := c.spans.of(id)
	for block, end := c.Blocks(id); block < end; block++ {
		stored, err := c.cache.Piece(ctx, c.slot, block, id)
		if err != nil {
			return err
		}
		if len(stored) == 0 {
			stored = nil
		}
		first := max(row, int64(block)*c.blockRows)
		if err := c.eachElement(file, stored, first, min(row+n, int64(block+1)*c.blockRows)-first, use); err != nil {
			return err
		}
	}
	return nil
}
