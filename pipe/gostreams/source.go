package gostreams

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"

	"github.com/reugn/go-streams"

	"github.com/gopipe/gopipe/pipe"
)

// Source is a running pipe.Stream as a streams.Source. Its output closes when the stream ends, fails or is cancelled.
type Source struct {
	out     chan any
	stopped <-chan struct{}
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	err     error
}

var errClosed = errors.New("the source was closed")

// NewSource starts in. The caller must Close the result.
func NewSource[T any](ctx context.Context, in pipe.Stream[T]) *Source {
	ctx, stop := context.WithCancelCause(ctx)
	s := &Source{out: make(chan any), stopped: ctx.Done(), stop: stop}
	s.running.Go(func() {
		defer close(s.out)
		defer recoverInto(&s.err)
		s.err = pipe.Each(in, func(value T) error {
			select {
			case s.out <- value:
				return nil
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		})
	})
	return s
}

// Out implements streams.Outlet.
func (s *Source) Out() <-chan any { return s.out }

// Via sends the elements into flow, and returns it.
func (s *Source) Via(flow streams.Flow) streams.Flow {
	s.running.Go(func() { s.sendTo(flow) })
	return flow
}

// sendTo reports whether inlet took every element.
func (s *Source) sendTo(inlet streams.Inlet) bool {
	defer close(inlet.In())
	for element := range s.out {
		select {
		case inlet.In() <- element:
		case <-s.stopped:
			return false
		}
	}
	return true
}

// Close stops the stream, waits for it, and returns the error that ended it before, if any.
// Flows downstream end once their outputs have been read.
func (s *Source) Close() error {
	s.stop(errClosed)
	s.running.Wait()
	if errors.Is(s.err, errClosed) {
		return nil
	}
	return s.err
}

// To sends all of in to sink, and returns when the sink has finished.
func To[T any](ctx context.Context, in pipe.Stream[T], sink streams.Sink) error {
	source := NewSource(ctx, in)
	whole := source.sendTo(sink)
	err := source.Close()
	sink.AwaitCompletion()
	if err == nil && !whole {
		err = context.Cause(ctx)
	}
	return err
}

func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = &pipe.PanicError{Value: value, Stack: debug.Stack()}
	}
}
