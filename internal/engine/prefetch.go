package engine

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
)

const (
	// prefetchedBytes is how much is announced beyond the running layer's needs. More pushes those out of the cache.
	prefetchedBytes = 300 << 10
	// mostPrefetched is the size of a buffer beyond which its start would be gone from the cache before its turn.
	mostPrefetched = 768 << 10
	// leastPrefetched is about what one turn of a product's loop fetches.
	leastPrefetched = 4 << 10
)

// prefetcher announces to a device, a few layers ahead, the buffers that a pass has not touched lately.
type prefetcher struct {
	wanted bool
	// now numbers the running layer. Those before next are announced, and sizes has the bytes of those after now.
	now, next int
	sizes     []int
	needs     []special.Need
}

// newPrefetcher makes room to announce all of g at once, since how far it looks ahead varies with the batch.
func newPrefetcher(g *Graph, stream device.Stream) prefetcher {
	if stream.Lookup(special.Prefetch{}.Kernel()) == nil {
		return prefetcher{}
	}
	needs := 0
	for _, c := range g.Calls {
		needs += 2*len(c.Params) + max(len(c.Inputs), 1)
	}
	return prefetcher{wanted: true, sizes: make([]int, 0, len(g.Calls)), needs: make([]special.Need, 0, needs)}
}

// prefetch precedes call i of a pass.
func (p *Pass) prefetch(calls []Call, i int, backward bool) {
	f, step := &p.prefetcher, 1
	if !f.wanted {
		return
	}
	if backward {
		step = -1
	}
	f.now++
	f.next = max(f.next, f.now+1)
	f.sizes = f.sizes[:copy(f.sizes, f.sizes[min(1, len(f.sizes)):])]
	f.needs = f.needs[:0]
	ahead := 0
	for _, size := range f.sizes {
		ahead += size
	}
	for i += step * (f.next - f.now); i >= 0 && i < len(calls) && ahead < prefetchedBytes; i += step {
		size := p.announce(&calls[i], backward)
		f.sizes, ahead = append(f.sizes, size), ahead+size
		f.next++
	}
	device.Launch(p.Stream, special.Prefetch{Now: f.now, Needs: f.needs})
}

// announce lists what c will need, and returns its bytes.
func (p *Pass) announce(c *Call, backward bool) (size int) {
	add := func(b device.Buffer, whole bool) {
		if f := &p.prefetcher; b.Size() >= leastPrefetched && b.Size() <= mostPrefetched {
			f.needs = append(f.needs, special.Need{Buffer: b, Due: f.next, Whole: whole})
		}
		size += b.Size()
	}
	for _, param := range c.Params {
		add(p.packed.inUse(p.Weights.Master.Slice(param.From, param.To)), true)
	}
	if !backward {
		// Only training keeps its outputs, and so gets memory that is not in the cache.
		if p.Training {
			add(p.allocate(c.Output), false)
		}
		return size
	}
	for _, v := range c.Inputs {
		add(p.Data(v), false)
	}
	for _, param := range c.Params {
		if param.To <= p.Graph.TrainedLen {
			add(p.Gradient.Sum.Slice(param.From, param.To), false)
		}
	}
	return size
}
