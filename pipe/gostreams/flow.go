package gostreams

import (
	"context"

	"github.com/reugn/go-streams"
	"github.com/reugn/go-streams/flow"

	"github.com/gopipe/gopipe/pipe"
)

// Map returns a flow that applies f to each element in order, on a goroutine of its own. See NewFlow for errors.
func Map[T, U any](ctx context.Context, f func(T) (U, error)) streams.Flow {
	return NewFlow(ctx, func(in pipe.Stream[T]) pipe.Stream[U] { return pipe.Map(in, f) })
}

// NewFlow makes a flow of a stream stage. An error that it receives or meets, a panic included, is its last
// element, after which it discards its input; so what follows it must be a flow of this package, or [From].
func NewFlow[T, U any](ctx context.Context, stage func(pipe.Stream[T]) pipe.Stream[U]) streams.Flow {
	f := &stageFlow{in: make(chan any), out: make(chan any)}
	go func() {
		defer drain(f.in)
		defer close(f.out)
		if err := runStage(ctx, f, stage); err != nil {
			f.out <- err
		}
	}()
	return f
}

func runStage[T, U any](ctx context.Context, f *stageFlow, stage func(pipe.Stream[T]) pipe.Stream[U]) (err error) {
	defer recoverInto(&err)
	return pipe.Each(stage(received[T](ctx, f.in)), func(value U) error {
		f.out <- value
		return nil
	})
}

type stageFlow struct{ in, out chan any }

func (f *stageFlow) In() chan<- any  { return f.in }
func (f *stageFlow) Out() <-chan any { return f.out }

func (f *stageFlow) Via(next streams.Flow) streams.Flow {
	flow.DoStream(f, next)
	return next
}

func (f *stageFlow) To(sink streams.Sink) {
	for element := range f.out {
		sink.In() <- element
	}
	close(sink.In())
	sink.AwaitCompletion()
}
