package blocks

import (
	"container/list"
	"runtime"
	"runtime/metrics"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// entryOverhead is roughly what the bookkeeping of one block costs.
	entryOverhead = 256
	// leastWhole blocks stay whole whatever their size, so that reading in order never decodes twice.
	leastWhole = 2
	// leastGarbage keeps a small budget from collecting all the time.
	leastGarbage = 16 << 20
	lookEvery    = 1 << 20
)

// Budget bounds the memory of all the caches that share it. Its lock guards their state too.
type Budget struct {
	mu sync.Mutex
	// capacity is for held blocks. The blocks being decoded get room, and garbage half as much.
	// The rest is left for the batches being read and for the heap's own slack.
	capacity, room int64
	decoding       *semaphore.Weighted
	whole, thinned shelf
	// shelved counts the bytes added since the heap was last looked at.
	shelved    int64
	collecting sync.Mutex
	// announced estimates the bytes of all announced examples that are still unread.
	announced float64
	// trust shrinks the horizons when that estimate proves too low.
	trust float64
	// unread counts the bytes that were decoded ahead and are not yet touched.
	unread  int64
	workers int
}

// shelf lists entries, the most recent first.
type shelf struct {
	list.List
	bytes int64
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	room := max(bytes/8, leastGarbage)
	return &Budget{capacity: bytes / 2, room: room, decoding: semaphore.NewWeighted(room), trust: 1}
}

var shared sync.Map

// Shared returns the process's one budget of that size.
func Shared(bytes int64) *Budget {
	budget, _ := shared.LoadOrStore(bytes, NewBudget(bytes))
	return budget.(*Budget)
}

// Used returns the bytes held now.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.whole.bytes + b.thinned.bytes
}

// reach returns the share of every cache's unread examples that thinned blocks have room for.
func (b *Budget) reach() float64 {
	return min(1, b.trust*0.7*float64(b.capacity)/max(b.announced, 1))
}

func (b *Budget) shelve(e *entry, block Block, on *shelf) {
	e.block, e.size, e.shelf = block, int64(block.Size())+entryOverhead, on
	e.place = on.PushFront(e)
	on.bytes += e.size
	b.shelved += e.size
}

func (b *Budget) unshelve(e *entry) {
	if e.block == nil {
		return
	}
	e.cache.touched(e)
	e.shelf.Remove(e.place)
	e.shelf.bytes -= e.size
	e.block, e.shelf, e.place = nil, nil, nil
}

// makeRoom thins and drops blocks, oldest first, until the rest fits.
func (b *Budget) makeRoom() {
	for b.whole.bytes+b.thinned.bytes > b.capacity {
		switch {
		case b.thinned.bytes > b.capacity-b.capacity/5:
			e := b.thinned.Back().Value.(*entry)
			before := e.size
			if e.cache.thin(e); e.block != nil && e.size > before-before/16 {
				b.trust *= 0.97
			}
		case b.whole.Len() > leastWhole:
			e := b.whole.Back().Value.(*entry)
			if e.cache.thin(e); b.thinned.bytes < b.capacity/2 {
				b.trust = min(1, b.trust*1.03+1e-3)
			}
		default:
			return
		}
	}
}

// collect frees dropped blocks, and what their decoders left, once that adds up. Left alone, the
// collector lets the heap grow to twice the budget. Blocks hold no pointers, so a collection is cheap.
func (b *Budget) collect() {
	b.mu.Lock()
	look := b.shelved > lookEvery && b.whole.bytes+b.thinned.bytes > b.capacity/4
	if look {
		b.shelved = 0
	}
	b.mu.Unlock()
	if !look {
		return
	}
	b.collecting.Lock()
	defer b.collecting.Unlock()
	heap := [...]metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap[:])
	// In a program with a large heap of its own, each collection must gain more.
	if all, live := int64(heap[0].Value.Uint64()), int64(heap[1].Value.Uint64()); all-live > max(b.room/2, leastGarbage, live/8) {
		runtime.GC()
	}
}
