package steps

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
)

// siblings is the ranks of one process. Where they compute in host memory and would keep equal weights,
// they hold one copy of the weights and moments, and each updates its part of that.
type siblings struct {
	mutex sync.Mutex
	state device.Buffer
	users int
	// left has the devices of the ranks that have ended. They stay open while any of users may read their memory.
	left []device.Device

	// gradients has each rank's, for siblingSum.
	gradients []device.Buffer

	// computing counts the ranks that are between two meetings.
	computing atomic.Int32
	arrived   atomic.Int32
	proceed   []chan struct{}
}

func newSiblings(ranks int) *siblings {
	s := &siblings{gradients: make([]device.Buffer, ranks)}
	for range ranks {
		s.proceed = append(s.proceed, make(chan struct{}, 1))
	}
	return s
}

// seat is a rank's place among its siblings. The zero value is that of a rank with a state of its own.
type seat struct {
	siblings *siblings
	index    int
}

// takeSeat returns a seat among the siblings, if they can share their state.
func (r *Rank) takeSeat() (seat, error) {
	members, sync := r.config.Job.Members(), r.config.Train.Sync
	// A user's hook need not leave all ranks the same gradient.
	if len(members) == 1 || sync.local() || sync.Hook != nil || r.config.Train.activations(r.device) != device.Float32 {
		return seat{}, nil
	}
	probe, err := r.device.Alloc(device.Float32, 1)
	if err != nil {
		return seat{}, err
	}
	defer r.device.Free(probe)
	if !probe.OnHost() {
		return seat{}, nil
	}
	r.siblings.mutex.Lock()
	defer r.siblings.mutex.Unlock()
	r.siblings.users++
	return seat{r.siblings, r.Number() - members[0].Rank}, nil
}

// allocState returns the buffer for a state of n elements, which is the same for all siblings.
func (t seat) allocState(dev device.Device, n int) (_ device.Buffer, err error) {
	s := t.siblings
	if s == nil {
		return dev.Alloc(device.Float32, n)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.state.IsNone() {
		s.state, err = dev.Alloc(device.Float32, n)
	}
	return s.state, err
}

// chunks returns the range of the trained parameters' chunks that the rank updates.
func (t seat) chunks() (from, to int) {
	if t.siblings == nil {
		return 0, special.Chunks
	}
	parts := len(t.siblings.proceed)
	return special.Chunks * t.index / parts, special.Chunks * (t.index + 1) / parts
}

// part returns the elements in those chunks, of n in all.
func (t seat) part(n int) (from, to int) {
	from, to = t.chunks()
	return special.ChunkStart(n, from), special.ChunkStart(n, to)
}

// awaitUpdates returns when every sibling's stream has updated its part. The sum of the gradients
// is what holds them back from the next update.
func (t seat) awaitUpdates(ctx context.Context, stream device.Stream) error {
	s := t.siblings
	if s == nil {
		return nil
	}
	if err := stream.Sync(ctx); err != nil {
		return err
	}
	if int(s.arrived.Add(1)) == len(s.proceed) {
		s.arrived.Store(0)
		for _, sibling := range s.proceed {
			sibling <- struct{}{}
		}
	}
	select {
	case <-s.proceed[t.index]:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// closeDevice closes the rank's device, or leaves that to the last sibling: they read its gradient, and it may hold their state.
func (t seat) closeDevice(dev device.Device) {
	s := t.siblings
	if s == nil {
		_ = dev.Close()
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.left = append(s.left, dev)
	if s.users--; s.users > 0 {
		return
	}
	for _, left := range s.left {
		_ = left.Close()
	}
	s.left, s.state = nil, device.Buffer{}
}
