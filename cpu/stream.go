package cpu

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gopipe/gopipe/device"
)

// stream runs each piece of work before the call that queues it returns.
type stream struct {
	*processor
	failure atomic.Pointer[error]
	// workers[i] serves part i of a kernel.
	workers []*worker
	// kept has one value of each type that kernels ask for, so that a launch allocates nothing.
	kept map[reflect.Type]any
	// partials holds the pieces of a reduction until they are added in order.
	partials  scratch
	announced announced
}

func newStream(p *processor) *stream {
	s := &stream{processor: p, kept: map[reflect.Type]any{}, partials: p.firstScratch(packedStrips)}
	for range p.mostThreads {
		// A worker for a borrowed thread may first run at any step, so it starts with what common models need.
		w := &worker{Set: p.set, form: p.form, marks: make(markScratch, mostBandRows(2*side))}
		w.a, w.b, w.c = p.firstScratch(blockElements), p.firstScratch(blockElements*5/2), p.firstScratch(blockElements)
		if p.form != unrounded {
			w.converted = p.firstScratch(blockElements * 5 / 4)
		}
		s.workers = append(s.workers, w)
	}
	return s
}

func (s *stream) Lookup(k device.Kernel) any {
	if k == streamItself {
		return s
	}
	return s.lookup(k)
}

func (s *stream) Upload(dst device.Buffer, src []byte) {
	if s.canCopy("upload", dst, len(src)) {
		copy(device.Values[byte](dst), src)
	}
}

func (s *stream) Download(dst []byte, src device.Buffer) {
	if s.canCopy("download", src, len(dst)) {
		copy(dst, device.Values[byte](src))
	}
}

func (s *stream) canCopy(what string, b device.Buffer, size int) bool {
	switch {
	case !b.OnHost():
		s.Fail(fmt.Errorf("cpu: %s: the buffer belongs to another device", what))
	case b.Size() != size:
		s.Fail(fmt.Errorf("cpu: %s: the buffer has %d bytes and the host's slice %d: make them equal", what, b.Size(), size))
	}
	return s.Err() == nil
}

func (s *stream) Record(e device.Event) {
	if own := s.own(e); own != nil {
		own.mu.Lock()
		defer own.mu.Unlock()
		own.at, own.err = time.Now(), s.Err()
	}
}

// After has nothing to wait for, but work that depends on failed work must not run.
func (s *stream) After(e device.Event) {
	if own := s.own(e); own != nil {
		_, err := own.state()
		s.Fail(err)
	}
}

func (s *stream) own(e device.Event) *event {
	own, ok := e.(*event)
	if !ok {
		s.Fail(fmt.Errorf("cpu: the event, a %T, belongs to another device", e))
	}
	return own
}

func (s *stream) Sync(context.Context) error { return s.Err() }

func (s *stream) Fail(err error) {
	if err != nil {
		s.failure.CompareAndSwap(nil, new(err))
	}
}

func (s *stream) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

type event struct {
	mu  sync.Mutex
	at  time.Time
	err error
}

func (e *event) state() (time.Time, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.at, e.err
}

func (e *event) Wait(context.Context) error {
	_, err := e.state()
	return err
}

func (e *event) Since(earlier device.Event) time.Duration {
	from, _ := earlier.(*event).state()
	to, _ := e.state()
	if from.IsZero() || to.IsZero() {
		return 0
	}
	return to.Sub(from)
}
