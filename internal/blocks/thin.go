package blocks

import (
	"math"
	"slices"
)

// pieceOverhead is what a thinned block spends on finding one piece.
const pieceOverhead = 8

// leastLag is how many positions one reader may always be behind the others.
const leastLag = 64

// thinnedBlock holds some of a block's pieces.
type thinnedBlock struct {
	ids  []int32
	ends []uint32
	data []byte
}

func (t *thinnedBlock) Size() int { return len(t.data) + pieceOverhead*len(t.ids) }

func (t *thinnedBlock) find(id int64) (int, bool) { return slices.BinarySearch(t.ids, int32(id)) }

func (t *thinnedBlock) Piece(id int64) []byte {
	i, _ := t.find(id)
	start := uint32(0)
	if i > 0 {
		start = t.ends[i-1]
	}
	return t.data[start:t.ends[i]:t.ends[i]]
}

// horizon returns how many positions past the cursor are worth keeping.
func (c *Cache) horizon() int { return int(c.budget.reach() * float64(c.order.unread)) }

// thin replaces e's block by a copy of the pieces that are wanted within the horizon, or drops it.
func (c *Cache) thin(e *entry) {
	horizon := c.horizon()
	limit := c.order.cursor + horizon
	// What the readers have left this far behind is not going to be read.
	passed := c.order.cursor - max(horizon, leastLag)
	c.ahead = min(c.ahead, limit)
	block := e.block
	c.budget.unshelve(e)
	var kept []int32
	size := 0
	consider := func(id int64) {
		if position := c.order.next(id); position >= passed && position < limit {
			kept = append(kept, int32(id))
			size += len(block.Piece(id))
		}
	}
	if thinned, ok := block.(*thinnedBlock); ok {
		for _, id := range thinned.ids {
			consider(int64(id))
		}
	} else if horizon > 0 {
		for id, end := c.stores[e.store].Examples(e.key.block); id < end; id++ {
			consider(id)
		}
	}
	if len(kept) == 0 || horizon == 0 || int64(size) > math.MaxUint32 {
		c.forgetIfEmpty(e)
		return
	}
	thinned := &thinnedBlock{ids: slices.Clone(kept), ends: make([]uint32, len(kept)), data: make([]byte, 0, size)}
	for i, id := range kept {
		thinned.data = append(thinned.data, block.Piece(int64(id))...)
		thinned.ends[i] = uint32(len(thinned.data))
	}
	c.budget.shelve(e, thinned, &c.budget.thinned)
}
