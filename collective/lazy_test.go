package collective

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// lazyDevice runs work as late as an accelerator may: only when the host waits, and only what that
// wait depends on. A missing event between streams therefore gives a wrong result.
type lazyDevice struct {
	device.Device
	mu        sync.Mutex
	hostWaits atomic.Int32
}

type lazyStream struct {
	device.Stream
	dev   *lazyDevice
	queue []func()
	done  int
}

type lazyEvent struct {
	stream *lazyStream
	place  int
}

func (d *lazyDevice) NewStream() (device.Stream, error) {
	return &lazyStream{Stream: must(d.Device.NewStream()), dev: d}, nil
}

func (d *lazyDevice) NewEvent() (device.Event, error) { return &lazyEvent{}, nil }

func (d *lazyDevice) NewGroup(_ context.Context, own Control, _ time.Duration) (Group, error) {
	return lazyGroup{hostGroup{own.(*control).lane(groupLane)}}, nil
}

func (s *lazyStream) later(work func()) {
	s.dev.mu.Lock()
	defer s.dev.mu.Unlock()
	s.queue = append(s.queue, work)
}

func (s *lazyStream) runTo(place int) {
	for ; s.done < place; s.done++ {
		s.queue[s.done]()
	}
}

func (s *lazyStream) Lookup(device.Kernel) any {
	return func(_ device.Stream, args kernel.Convert) { s.later(func() { device.Launch(s.Stream, args) }) }
}

func (s *lazyStream) Record(event device.Event) { *event.(*lazyEvent) = lazyEvent{s, len(s.queue)} }

func (s *lazyStream) After(event device.Event) {
	if e := *event.(*lazyEvent); e.stream != nil {
		s.later(func() { e.stream.runTo(e.place) })
	}
}

func (s *lazyStream) Sync(context.Context) error {
	s.dev.hostWaits.Add(1)
	s.dev.mu.Lock()
	defer s.dev.mu.Unlock()
	s.runTo(len(s.queue))
	return s.Err()
}

func (e *lazyEvent) Wait(ctx context.Context) error { return e.stream.Sync(ctx) }

func (e *lazyEvent) Since(device.Event) time.Duration { return 0 }

// lazyGroup only queues its sums, as NCCL does.
type lazyGroup struct{ Group }

func (g lazyGroup) AllReduce(ctx context.Context, call Call, stream device.Stream, buf device.Buffer) error {
	stream.(*lazyStream).later(func() { stream.Fail(g.Group.AllReduce(ctx, call, nil, buf)) })
	return nil
}
