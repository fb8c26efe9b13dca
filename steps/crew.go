package steps

import (
	"sync/atomic"
	"time"

	"github.com/gopipe/gopipe/internal/engine"
)

// lender is a device whose threads can compute for the other ranks of its process.
type lender interface {
	// Lend does so while busy is above 0, or gives up sooner, and returns how long they computed.
	Lend(busy *atomic.Int32) time.Duration
}

// crew has the ranks of a process finish each stretch of computing together: who is done helps the rest.
// That also keeps it awake for the meeting that follows. The zero crew does nothing.
type crew struct {
	computing *atomic.Int32
	lender    lender
}

func (r *Rank) joinCrew() crew {
	l, lends := r.device.(lender)
	// Layers that work across ranks would wait for the one that helps.
	if !lends || len(engine.Of(r.config.Graph).JointNodes()) > 0 {
		return crew{}
	}
	return crew{&r.siblings.computing, l}
}

func (c crew) begin() {
	if c.lender != nil {
		c.computing.Add(1)
	}
}

// end returns how long the rank computed for the others.
func (c crew) end() time.Duration {
	if c.lender == nil {
		return 0
	}
	c.computing.Add(-1)
	return c.lender.Lend(c.computing)
}
