package cpu

import (
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
)

// A step's weights and activations exceed the second-level cache, so each layer would begin by waiting for
// memory. Matrix products leave that idle, and fetch what comes after them.

func init() { builtIn("prefetch", checkPrefetch, prefetch, device.Uint8) }

func checkPrefetch(c checker, k special.Prefetch) checker {
	for _, need := range k.Needs {
		c = c.holds("Buffer", need.Buffer, need.Buffer.Type(), 0, 0)
	}
	return c
}

// announced holds a stream's latest needs, of which each worker takes its share when it next runs.
type announced struct {
	layer, count int
	ring         [32]special.Need
}

func prefetch(s *stream, k special.Prefetch) {
	a := &s.announced
	a.layer = k.Now
	for _, need := range k.Needs {
		a.ring[a.count%len(a.ring)] = need
		a.count++
	}
}

// lookahead is what a worker's loops fetch: first for their own kernel, and then for the layers to come.
type lookahead struct {
	own, coming  simd.Lookahead
	layer, taken int
}

// catchUp takes a share of what has been announced since the last time.
func (l *lookahead) catchUp(a *announced, part, parts int) {
	l.layer = a.layer
	l.coming.DropBefore(a.layer)
	for l.taken = max(l.taken, a.count-len(a.ring)); l.taken < a.count; l.taken++ {
		need := &a.ring[l.taken%len(a.ring)]
		values := floats(need.Buffer)
		if !need.Whole {
			values = values[cut(len(values), part, parts):cut(len(values), part+1, parts)]
		}
		if need.Due >= a.layer {
			l.coming.Add(values, need.Due)
		}
	}
}

func (l *lookahead) ahead() *simd.Lookahead {
	if l.own.Next < l.own.Count {
		return &l.own
	}
	return &l.coming
}

// leaveLayer is for a kernel that has, or fetches for itself, all else that its layer reads.
func (l *lookahead) leaveLayer() {
	l.own.Clear()
	l.coming.DropBefore(l.layer + 1)
}
