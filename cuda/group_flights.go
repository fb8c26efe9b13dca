package cuda

import (
	"context"
	"time"

	"github.com/gopipe/gopipe/collective"
)

const (
	// mostFlights is far more than the buckets of the few steps by which the host leads the GPU.
	mostFlights = 1 << 12
	// flightCheckInterval only delays the deadline's bookkeeping, never a result.
	flightCheckInterval = 2 * time.Millisecond
)

// flights follows the collectives that are queued but have not ended, so that the job's deadline covers them.
type flights struct {
	group *group
	open  chan flight
	spare chan *event
	// landed is closed when no collective is left, or the job has failed.
	landed chan struct{}
}

type flight struct {
	call  collective.Call
	ended *event
}

func watchFlights(g *group) *flights {
	f := &flights{group: g, open: make(chan flight, mostFlights), spare: make(chan *event, mostFlights+2), landed: make(chan struct{})}
	go f.watch()
	return f
}

// add follows the collective that was last queued on s.
func (f *flights) add(s *Stream, call collective.Call) (err error) {
	var ended *event
	select {
	case ended = <-f.spare:
	default:
		if ended, err = s.device.newEvent(false); err != nil {
			return err
		}
	}
	if s.Record(ended); s.Err() != nil {
		return s.Err()
	}
	select {
	case f.open <- flight{call, ended}:
		return nil
	case <-f.landed:
		return context.Cause(f.group.control.Context())
	}
}

func (f *flights) watch() {
	defer close(f.landed)
	for next := range f.open {
		// A failure of the job fails the device, and so ends this loop.
		for done := false; !done; {
			var err error
			if done, err = next.ended.done(); err != nil {
				_ = abort(f.group.control, next.call, err)
				return
			} else if !done {
				time.Sleep(flightCheckInterval)
			}
		}
		f.group.tracker.EndCall()
		f.spare <- next.ended
	}
}

// land waits for all collectives to end, or for the job to fail.
func (f *flights) land() {
	close(f.open)
	<-f.landed
}
