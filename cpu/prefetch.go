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
	return c.holds("Buffer", k.Buffer, k.Buffer.Type(), 0, 0)
}

// prefetch serves one thread only: of several, none knows which part will be its own.
func prefetch(s *stream, k special.Prefetch) {
	if w := s.workers[0]; s.threads == 1 {
		w.layer = k.Now
		w.coming.DropBefore(k.Now)
		w.coming.Add(floats(k.Buffer), k.Due)
	}
}

// lookahead is what a worker's loops fetch: first for their own kernel, and then for the layers to come.
type lookahead struct {
	own, coming simd.Lookahead
	layer       int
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
