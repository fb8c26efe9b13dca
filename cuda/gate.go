package cuda

import (
	"sync"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
)

// gate prevents a deadlock between ranks that share a process. Allocating, freeing and loading code may
// wait for the GPU while holding a lock of the driver. If the GPU is then in a collective that another
// rank has yet to queue, and that rank needs the lock to do so, neither moves again. The gate therefore
// keeps such blocking calls out of the moment in which only some of the process's ranks have queued a collective.
type gate struct {
	mu      sync.Mutex
	changed sync.Cond
	// blocking counts the blocking calls under way, and queuing the teams that keep new ones out.
	blocking, queuing int
	teams             map[nvidia.CommID]*team
}

// team is the ranks of one communicator that live in this process.
type team struct {
	members, queued    int
	queuing, disbanded bool
}

var processGate = newGate()

func newGate() *gate {
	g := &gate{teams: map[nvidia.CommID]*team{}}
	g.changed.L = &g.mu
	return g
}

// beginBlocking must not be called again before endBlocking by the same goroutine.
func (g *gate) beginBlocking() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.queuing > 0 {
		g.changed.Wait()
	}
	g.blocking++
}

func (g *gate) endBlocking() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.blocking--; g.blocking == 0 {
		g.changed.Broadcast()
	}
}

// join is called by every rank before any begins to queue.
func (g *gate) join(id nvidia.CommID) *team {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.teams[id] == nil {
		g.teams[id] = &team{}
	}
	g.teams[id].members++
	return g.teams[id]
}

// beginQueuing is called once all ranks are known to be about to queue the same collective.
func (g *gate) beginQueuing(t *team) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.members > 1 && !t.queuing && !t.disbanded {
		t.queuing = true
		g.queuing++
	}
	for t.queuing && g.blocking > 0 {
		g.changed.Wait()
	}
}

func (g *gate) endQueuing(t *team) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.queued++; t.queued == t.members {
		g.reopen(t)
	}
}

// disband is called when a rank's communicator is gone, so that no collective can follow.
func (g *gate) disband(id nvidia.CommID, t *team) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t.disbanded = true
	delete(g.teams, id)
	g.reopen(t)
}

func (g *gate) reopen(t *team) {
	if t.queuing {
		g.queuing--
		g.changed.Broadcast()
	}
	t.queuing, t.queued = false, 0
}
