package gostreams_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reugn/go-streams"
	"github.com/reugn/go-streams/extension"
	"github.com/reugn/go-streams/flow"
	"go.uber.org/goleak"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/gostreams"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	ctx := context.Background()
	words := pipe.From(ctx, slices.Values([]string{"to", "be", "or"}))
	loud := gostreams.Through[string, string](ctx, words, func(source streams.Source) streams.Outlet {
		return source.Via(flow.NewMap(strings.ToUpper, 1))
	})
	fmt.Println(pipe.Collect(loud))
	// Output: [TO BE OR] <nil>
}

var errBroken = errors.New("broken")

// numbers counts from 0, and fails at failAt; with -1 it never ends.
func numbers(failAt int) pipe.Stream[int] {
	return func(yield func(int, error) bool) {
		for i := 0; i != failAt; i++ {
			if !yield(i, nil) {
				return
			}
		}
		yield(0, errBroken)
	}
}

func doubled(ctx context.Context, in pipe.Stream[int], last func(int) (int, error)) pipe.Stream[int] {
	return gostreams.Through[int, int](ctx, in, func(source streams.Source) streams.Outlet {
		return source.Via(flow.NewMap(func(n int) int { return 2 * n }, 1)).
			Via(gostreams.Map(ctx, last)).
			Via(gostreams.Map(ctx, func(n int) (int, error) { return n, nil }))
	})
}

func TestThroughEndsWithTheErrorAfterAllElementsBeforeIt(t *testing.T) {
	pass := func(n int) (int, error) { return n, nil }
	for name, c := range map[string]struct {
		failAt int
		last   func(int) (int, error)
		want   string
	}{
		"input fails": {3, pass, "broken"},
		"flow fails": {-1, func(n int) (int, error) {
			if n == 6 {
				return 0, errBroken
			}
			return n, nil
		}, "broken"},
		"flow panics": {-1, func(n int) (int, error) { return n + 0/(n-6), nil }, "divide by zero"},
	} {
		got, err := pipe.Collect(doubled(t.Context(), numbers(c.failAt), c.last))
		if !slices.Equal(got, []int{0, 2, 4}) || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
		goleak.VerifyNone(t)
	}
}

func TestThroughStopsOnBreakAndOnCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream := doubled(ctx, numbers(-1), func(n int) (int, error) { return n, nil })
	for n, err := range stream {
		if err != nil {
			t.Fatal(err)
		}
		if n == 10 {
			break
		}
	}
	goleak.VerifyNone(t)
	err := pipe.Each(stream, func(int) error { cancel(); return nil })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled stream ended with %v", err)
	}
}

func TestAForeignSourceAndSinkPlugIn(t *testing.T) {
	in, out := make(chan any, 3), make(chan any, 3)
	in <- 1
	in <- 2
	in <- "three"
	close(in)
	err := gostreams.To(t.Context(), gostreams.From[int](t.Context(), extension.NewChanSource(in), nil), extension.NewChanSink(out))
	if err == nil || !strings.Contains(err.Error(), "a string where a int") {
		t.Errorf("got %v", err)
	}
	if a, b, end := <-out, <-out, <-out; a != 1 || b != 2 || end != nil {
		t.Errorf("the sink got %v, %v, %v", a, b, end)
	}
}

func TestAStreamStageServesAsAFlow(t *testing.T) {
	source := gostreams.NewSource(t.Context(), pipe.From(t.Context(), slices.Values([]int{1, 2, 3})))
	out := make(chan any, 2)
	source.Via(gostreams.NewFlow(t.Context(), func(in pipe.Stream[int]) pipe.Stream[[]int] { return pipe.Batched(in, 2) })).To(extension.NewChanSink(out))
	if got := fmt.Sprint(<-out, <-out, source.Close()); got != "[1 2] [3] <nil>" {
		t.Errorf("got %s", got)
	}
}
