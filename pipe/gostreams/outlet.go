package gostreams

import (
	"context"
	"fmt"
	"reflect"

	"github.com/reugn/go-streams"

	"github.com/gopipe/gopipe/pipe"
)

// From yields the elements of outlet, once. When the stream ends it calls stop, if not nil, and then
// drains outlet, so stop must make an endless outlet close.
func From[T any](ctx context.Context, outlet streams.Outlet, stop func()) pipe.Stream[T] {
	return func(yield func(T, error) bool) {
		defer func() {
			if stop != nil {
				stop()
			}
			drain(outlet.Out())
		}()
		received[T](ctx, outlet.Out())(yield)
	}
}

func received[T any](ctx context.Context, elements <-chan any) pipe.Stream[T] {
	return func(yield func(T, error) bool) {
		for {
			value, open, err := receive[T](ctx, elements)
			if !open && err == nil || !yield(value, err) || err != nil {
				return
			}
		}
	}
}

func receive[T any](ctx context.Context, elements <-chan any) (value T, open bool, err error) {
	var element any
	select {
	case element, open = <-elements:
	case <-ctx.Done():
	}
	// A cancelled source closes its output too, which must not pass for the end of the data.
	if ctx.Err() != nil {
		return value, false, context.Cause(ctx)
	}
	if err, isError := element.(error); isError || !open {
		return value, open, err
	}
	value, fits := element.(T)
	if !fits {
		err = fmt.Errorf("a flow sent a %T where a %v is expected", element, reflect.TypeFor[T]())
	}
	return value, true, err
}

func drain(elements <-chan any) {
	for open := true; open; {
		_, open = <-elements
	}
}

// Through sends in through the flows that connect sets up, and yields what comes out, then in's error if
// it had one. However the loop over it ends, no goroutine is left.
func Through[T, U any](ctx context.Context, in pipe.Stream[T], connect func(streams.Source) streams.Outlet) pipe.Stream[U] {
	return func(yield func(U, error) bool) {
		source := NewSource(ctx, in)
		defer source.Close()
		for value, err := range From[U](ctx, connect(source), func() { source.stop(errClosed) }) {
			if !yield(value, err) || err != nil {
				return
			}
		}
		if err := source.Close(); err != nil {
			yield(*new(U), err)
		}
	}
}
