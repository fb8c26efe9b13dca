package blocks

import (
	"runtime"
	"slices"
)

const (
	// A cache reads ahead by this many blocks a core, or by so many bytes where blocks are small.
	blocksAhead = 2
	bytesAhead  = 8 << 20
)

// startWorker claims the next block that will be missed, if there is room, and decodes on from there.
func (c *Cache) startWorker() {
	if c.ahead >= len(c.order.ids) || c.budget.workers >= cores {
		return
	}
	if e := c.claimAhead(); e != nil {
		c.workers++
		c.budget.workers++
		c.running.Go(func() { c.work(e) })
		c.startWorker()
	}
}

var cores = runtime.GOMAXPROCS(0)

func (c *Cache) work(e *entry) {
	for e != nil {
		_, err := c.decode(c.ctx, e, true)
		c.budget.mu.Lock()
		if e = nil; err == nil {
			e = c.claimAhead()
		} else {
			c.ahead = len(c.order.ids)
		}
		if e == nil {
			c.workers--
			c.budget.workers--
		}
		c.budget.mu.Unlock()
	}
}

func (c *Cache) mayReadAhead() bool {
	typical := c.unreadBytes / int64(max(c.unreadBlocks, 1))
	return c.budget.unread+typical*int64(c.workers) < c.budget.capacity/8 &&
		(c.unreadBlocks+c.workers < blocksAhead*cores || c.unreadBytes < bytesAhead)
}

// claimAhead returns the first block in the announced order that lacks a wanted piece, marked as being decoded.
func (c *Cache) claimAhead() *entry {
	if !c.mayReadAhead() || !slices.Contains(c.inUse, true) {
		return nil
	}
	// Decoding a thinned block again pays only when most of what it kept has been read.
	near := c.order.cursor + c.horizon()/8
	for ; c.ahead < len(c.order.ids); c.ahead++ {
		id := int64(c.order.ids[c.ahead])
		if c.order.next(id) > c.ahead {
			continue
		}
		for s, store := range c.stores {
			for block, end := store.Blocks(id); block < end && c.inUse[s]; block++ {
				e := c.entries[key{s, block}]
				if e != nil && (e.decoding != nil || e.holds(id)) {
					continue
				}
				if c.ahead > near && (e != nil || c.budget.thinned.Len() > 0) {
					return nil
				}
				e = c.entry(key{s, block})
				e.decoding = make(chan struct{})
				return e
			}
		}
	}
	return nil
}

// touched stops counting e as read ahead.
func (c *Cache) touched(e *entry) {
	if e.unread {
		e.unread = false
		c.unreadBlocks--
		c.unreadBytes -= e.size
		c.budget.unread -= e.size
	}
}
