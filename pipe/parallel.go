package pipe

import (
	"context"
	"runtime"
	"sync"
)

// ParallelMap yields f of each element, in the order of in, computed on several goroutines; 0 workers
// means one a core. The context that f gets is cancelled when the stream ends. Ending also waits for
// in to yield or return, so an input that can block for long should heed ctx.
func ParallelMap[T, U any](ctx context.Context, in Stream[T], workers int, f func(context.Context, T) (U, error)) Stream[U] {
	if workers < 1 {
		workers = runtime.GOMAXPROCS(0)
	}
	return mapAhead(ctx, in, workers, 2*workers, f)
}

// Prefetch runs in on a goroutine of its own, up to depth elements ahead of the consumer.
func Prefetch[T any](ctx context.Context, in Stream[T], depth int) Stream[T] {
	return mapAhead(ctx, in, 1, max(depth, 1), func(_ context.Context, value T) (T, error) { return value, nil })
}

// future is one element on its way through mapAhead. Futures are reused, so the steady state allocates nothing.
type future[T, U any] struct {
	input  T
	result U
	err    error
	done   chan struct{}
}

// conveyor holds the queues of one run of mapAhead. Each has room for every future, so no send blocks.
type conveyor[T, U any] struct{ free, pending, ordered chan *future[T, U] }

func mapAhead[T, U any](ctx context.Context, in Stream[T], workers, depth int, f func(context.Context, T) (U, error)) Stream[U] {
	return func(yield func(U, error) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		queue := func() chan *future[T, U] { return make(chan *future[T, U], depth) }
		c := conveyor[T, U]{queue(), queue(), queue()}
		for range depth {
			c.free <- &future[T, U]{done: make(chan struct{}, 1)}
		}
		var inputErr error
		running.Go(func() {
			defer close(c.pending)
			defer close(c.ordered)
			defer recoverInto(&inputErr)
			inputErr = c.feed(ctx, in)
		})
		for range workers {
			running.Go(func() { c.work(ctx, f) })
		}
		for next := range c.ordered {
			<-next.done
			result, err := next.result, next.err
			*next = future[T, U]{done: next.done}
			c.free <- next
			if ctx.Err() != nil {
				fail(yield, context.Cause(ctx))
				return
			}
			if !yield(result, err) || err != nil {
				return
			}
		}
		if inputErr != nil {
			fail(yield, inputErr)
		}
	}
}

func (c conveyor[T, U]) feed(ctx context.Context, in Stream[T]) error {
	for value, err := range in {
		if err != nil {
			return err
		}
		select {
		case next := <-c.free:
			next.input = value
			c.ordered <- next
			c.pending <- next
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (c conveyor[T, U]) work(ctx context.Context, f func(context.Context, T) (U, error)) {
	call := func(value T) (U, error) { return f(ctx, value) }
	for next := range c.pending {
		if next.err = ctx.Err(); next.err == nil {
			next.result, next.err = guarded(call, next.input)
		}
		next.done <- struct{}{}
	}
}
