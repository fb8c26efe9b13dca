package pipe_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
)

func TestMain(m *testing.M) { pipetest.Main(m) }

var errBroken = errors.New("broken")

// upTo counts from 0 to n-1 and then yields err, if any. It never ends for a negative n.
func upTo(n int, err error) pipe.Stream[int] {
	return func(yield func(int, error) bool) {
		for i := 0; i != n; i++ {
			if !yield(i, nil) {
				return
			}
		}
		if err != nil {
			yield(0, err)
		}
	}
}

func unevenly(_ context.Context, n int) (int, error) {
	time.Sleep(time.Duration(n*7%5) * time.Millisecond)
	return n, nil
}

func TestASlowSinkGetsEveryItemInOrderBeforeTheCallReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written []int
		err := pipe.Each(pipe.ParallelMap(t.Context(), upTo(100, nil), 4, unevenly), func(n int) error {
			time.Sleep(10 * time.Millisecond)
			written = append(written, n)
			return nil
		})
		if want, _ := pipe.Collect(upTo(100, nil)); err != nil || !slices.Equal(written, want) {
			t.Errorf("wrote %v: %v", written, err)
		}
	})
}

func TestAFailingSinkStopsEverything(t *testing.T) {
	last := 0
	err := pipe.Each(pipe.Prefetch(t.Context(), pipe.ParallelMap(t.Context(), upTo(-1, nil), 4, unevenly), 3), func(n int) error {
		if last = n; n == 50 {
			return errBroken
		}
		return nil
	})
	if !errors.Is(err, errBroken) || last != 50 {
		t.Errorf("ended at %d with %v", last, err)
	}
	goleak.VerifyNone(t)
}

func TestAnErrorOrPanicComesLastAfterAllThatPrecedesIt(t *testing.T) {
	ctx := t.Context()
	panics := func(n int) int {
		if n == 3 {
			panic("oops")
		}
		return n
	}
	panicking := func(yield func(int, error) bool) {
		for n := 0; yield(panics(n), nil); {
			n++
		}
	}
	for name, c := range map[string]struct {
		stream pipe.Stream[int]
		want   string
	}{
		"input":           {pipe.Filter(pipe.ParallelMap(ctx, upTo(3, errBroken), 3, unevenly), func(int) bool { return true }), "broken"},
		"map":             {pipe.Map(upTo(-1, nil), func(n int) (int, error) { return panics(n), nil }), "oops"},
		"filter":          {pipe.Filter(upTo(-1, nil), func(n int) bool { return panics(n) >= 0 }), "oops"},
		"parallel map":    {pipe.ParallelMap(ctx, upTo(-1, nil), 3, func(_ context.Context, n int) (int, error) { return panics(n), nil }), "oops"},
		"panicking input": {pipe.Prefetch(ctx, panicking, 2), "oops"},
	} {
		batches, err := pipe.Collect(pipe.Batched(c.stream, 2))
		if got := slices.Concat(batches...); !slices.Equal(got, []int{0, 1, 2}) {
			t.Errorf("%s: got %v", name, got)
		}
		pipetest.Contains(t, err, c.want)
	}
}

func TestCancellingIsAnErrorAndReachesTheWorkers(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err := pipe.Collect(pipe.ParallelMap(ctx, upTo(-1, nil), 2, func(ctx context.Context, n int) (int, error) {
		if n == 1 {
			cancel(errBroken)
		}
		<-ctx.Done()
		return n, nil
	}))
	if !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func TestPrefetchIsLazyAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made atomic.Int32
		stream := pipe.Prefetch(t.Context(), pipe.Map(upTo(-1, nil), func(int) (int32, error) { return made.Add(1), nil }), 5)
		if synctest.Wait(); made.Load() != 0 {
			t.Error("it ran before it was asked to")
		}
		for _, err := range stream {
			// One is here, five wait, and one looks for a place.
			if synctest.Wait(); err != nil || made.Load() != 7 {
				t.Errorf("it made %d elements", made.Load())
			}
			break
		}
	})
}
