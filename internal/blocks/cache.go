package blocks

import (
	"container/list"
	"context"
	"sync"
)

// Store is data in numbered blocks, such as one chunked HDF5 dataset. Its methods are called
// concurrently. All but Decode are called under a lock, and must be quick.
type Store interface {
	// Blocks returns the blocks, from first up to end, that hold a part of an example. There may be none.
	Blocks(id int64) (first, end int)
	// Examples returns the examples, from first up to end, that may have a part in a block.
	Examples(block int) (first, end int64)
	// Size estimates the decoded bytes of all blocks.
	Size() int64
	// Decode returns a block in memory of its own. It must not panic.
	Decode(ctx context.Context, block int) (Block, error)
}

// Block is a decoded block. It never changes.
type Block interface {
	// Size returns the bytes that it holds.
	Size() int
	// Piece returns an example's part of the block, which may be empty, for any id among Store.Examples.
	Piece(id int64) []byte
}

// Cache holds decoded blocks of the stores of one source. It is safe for concurrent use.
//
// A source passes Expect on. In Read it calls Piece for each block of each example, and then Done.
type Cache struct {
	budget *Budget
	stores []Store
	// inUse marks the stores read since the announcement. Only they are read ahead, which spares a projection the others.
	inUse []bool
	// exampleBytes estimates what keeping one example costs, and storeBytes its values in each store.
	exampleBytes float64
	storeBytes   []float64

	ctx     context.Context // of reading ahead
	cancel  context.CancelFunc
	running sync.WaitGroup

	entries map[key]*entry
	order   order
	// ahead is the first position of order that reading ahead has not looked at.
	ahead int
	// unreadBlocks were, or are being, decoded ahead and are not yet touched.
	unreadBlocks int
	unreadBytes  int64
	workers      int
	decodes      int64
}

type key struct{ store, block int }

type entry struct {
	key
	cache *Cache
	block Block // nil until decoded
	size  int64
	shelf *shelf
	place *list.Element
	// decoding is closed when the running decode ends, and nil if there is none.
	decoding chan struct{}
	unread   bool
}

// New returns a cache for stores that all describe the same examples.
func New(budget *Budget, examples int, stores ...Store) *Cache {
	c := &Cache{budget: budget, stores: stores, inUse: make([]bool, len(stores)), entries: map[key]*entry{}, order: order{examples: examples}}
	for _, store := range stores {
		size := float64(max(store.Size(), 0)) / float64(max(examples, 1))
		c.storeBytes, c.exampleBytes = append(c.storeBytes, size), c.exampleBytes+size+pieceOverhead
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Expect announces the examples that will be read next, as pipe.Lookahead does.
// Decoding starts with the first Piece, since a source may be one of thousands.
func (c *Cache) Expect(ids []int64) {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	before := c.order.unread
	c.order.replace(ids)
	c.budget.announced += float64(c.order.unread-before) * c.exampleBytes
	c.ahead = 0
	clear(c.inUse)
	for _, e := range c.entries {
		c.touched(e)
	}
}

// Piece returns an example's part of one block of stores[store]. The bytes must not be changed.
// Copy them before asking for more: they keep their whole block in memory, outside the budget.
func (c *Cache) Piece(ctx context.Context, store, block int, id int64) ([]byte, error) {
	for {
		c.budget.mu.Lock()
		if !c.inUse[store] {
			c.inUse[store], c.ahead = true, min(c.ahead, c.order.cursor)
		}
		e := c.entry(key{store, block})
		if e.holds(id) {
			held := e.block
			if e.shelf == &c.budget.whole {
				e.shelf.MoveToFront(e.place)
			}
			if e.unread {
				c.touched(e)
				c.startWorker()
			}
			c.budget.mu.Unlock()
			return held.Piece(id), nil
		}
		wait := e.decoding
		if wait == nil {
			e.decoding = make(chan struct{})
			c.startWorker()
			c.budget.mu.Unlock()
			decoded, err := c.decode(ctx, e, false)
			if err != nil {
				return nil, err
			}
			return decoded.Piece(id), nil
		}
		c.budget.mu.Unlock()
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Done says that the examples ids have been read.
func (c *Cache) Done(ids []int64) {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	before := c.order.unread
	for _, id := range ids {
		c.order.done(id)
	}
	c.budget.announced += float64(c.order.unread-before) * c.exampleBytes
	c.startWorker()
}

// Decodes returns how many times a block has been decoded.
func (c *Cache) Decodes() int64 {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.decodes
}

// Close stops reading ahead and frees the cache's part of the budget. No Decode runs after it.
func (c *Cache) Close() {
	c.Expect(nil)
	c.cancel()
	c.running.Wait()
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	for _, e := range c.entries {
		c.budget.unshelve(e)
	}
	clear(c.entries)
}

func (c *Cache) entry(k key) *entry {
	e := c.entries[k]
	if e == nil {
		e = &entry{key: k, cache: c}
		c.entries[k] = e
	}
	return e
}

func (e *entry) holds(id int64) bool {
	if thinned, ok := e.block.(*thinnedBlock); ok {
		_, found := thinned.find(id)
		return found
	}
	return e.block != nil
}

// decode runs the decode that the caller has claimed by setting e.decoding.
// A failure is not kept: whoever needs the block meets it again.
func (c *Cache) decode(ctx context.Context, e *entry, ahead bool) (Block, error) {
	b, cost := c.budget, c.decodingCost(e.key)
	var block Block
	err := b.decoding.Acquire(ctx, cost)
	if err == nil {
		defer b.decoding.Release(cost)
		defer b.collect()
		block, err = c.stores[e.store].Decode(ctx, e.key.block)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	c.decodes++
	close(e.decoding)
	e.decoding = nil
	if err != nil {
		c.forgetIfEmpty(e)
		return nil, err
	}
	b.unshelve(e)
	b.shelve(e, block, &b.whole)
	if ahead {
		e.unread = true
		c.unreadBlocks++
		c.unreadBytes += e.size
		b.unread += e.size
	}
	b.makeRoom()
	return block, nil
}

// decodingCost estimates the memory that decoding a block takes. Two may always be decoded at once.
func (c *Cache) decodingCost(k key) int64 {
	first, end := c.stores[k.store].Examples(k.block)
	return int64(min(2*float64(end-first)*c.storeBytes[k.store], float64(c.budget.room/2)))
}

func (c *Cache) forgetIfEmpty(e *entry) {
	if e.block == nil && e.decoding == nil {
		delete(c.entries, e.key)
	}
}
