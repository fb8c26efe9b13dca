package collective

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/gopipe/gopipe/device"
)

func TestReducerOnAnAsynchronousDevice(t *testing.T) {
	const n, steps = 1000, 3
	for name, hook := range map[string]ReduceHook{"plain": nil, "bfloat16": Compress(device.BFloat16), "float16": Compress(device.Float16)} {
		t.Run(name, func(t *testing.T) {
			wantNoErrors(t, runRanks(newJobs(t, 0, 3), func(r rank) error {
				dev, grads := &lazyDevice{Device: r.dev}, make([]float32, n)
				stream := must(dev.NewStream()).(*lazyStream)
				reducer := must(NewReducer(must(r.Group(t.Context(), dev)), dev, device.HostBuffer(device.Float32, grads), ReducerOptions{BucketBytes: 4 * 96, Hook: hook}))
				defer reducer.Close()
				var got []float32
				for step := range steps {
					reducer.Begin(t.Context(), step, stream)
					for i := range n {
						stream.later(func() { grads[i] = float32((r.Rank + 1) * (i%7 + step)) })
						// Ranks report at different places, and rank 0 never.
						if r.Rank > 0 && i%(50*r.Rank) == 0 {
							reducer.Ready(i + 1)
						}
					}
					if err := reducer.Finish(); err != nil {
						return err
					}
					stream.later(func() { got = append(got, grads...) })
				}
				if waits := dev.hostWaits.Load(); waits > 0 {
					t.Errorf("the host waited for the device %d times", waits)
				}
				err := stream.Sync(t.Context())
				return compare("sums", err, got, fill(n*steps, func(i int) float32 { return float32(6 * (i%n%7 + i/n)) }))
			}))
		})
	}
}

func TestReducerSumsBucketsBeforeFinish(t *testing.T) {
	wantNoErrors(t, runRanks(newJobs(t, 0, 1, 1), func(r rank) error {
		grads, offsets := fill(10, func(i int) int64 { return 1<<60 + int64(i) }), make(chan int, 3)
		hook := func(ctx context.Context, bucket Bucket) error {
			defer func() { offsets <- bucket.Offset }()
			return plainSum(ctx, bucket)
		}
		reducer := must(NewReducer(r.group, r.dev, device.HostBuffer(device.Int64, grads), ReducerOptions{BucketBytes: 32, Hook: hook}))
		defer reducer.Close()
		reducer.Begin(t.Context(), 1, r.stream)
		reducer.Ready(9)
		got := []int{<-offsets, <-offsets}
		err := reducer.Finish()
		return errors.Join(compare("offsets", err, append(got, <-offsets), []int{0, 4, 8}),
			compare("sums", err, grads, fill(10, func(i int) int64 { return 1<<61 + 2*int64(i) })))
	}))
}

func TestCompressRounds(t *testing.T) {
	for ranks, want := range map[int]float32{1: 1 + 0x1p-10, 2: 2} {
		wantNoErrors(t, runRanks(newJobs(t, 0, ranks), func(r rank) error {
			grads := []float32{1 + 0x1p-10}
			reducer := must(NewReducer(r.group, r.dev, device.HostBuffer(device.Float32, grads), ReducerOptions{Hook: Compress(device.BFloat16)}))
			defer reducer.Close()
			reducer.Begin(t.Context(), 1, r.stream)
			return compare(fmt.Sprint(ranks, " ranks"), reducer.Finish(), grads, []float32{want})
		}))
	}
}

func TestReducerErrors(t *testing.T) {
	step := func(r rank, dtype device.DType, hook ReduceHook) error {
		reducer, err := NewReducer(r.group, r.dev, must(r.dev.Alloc(dtype, 4)), ReducerOptions{Hook: hook})
		if err != nil {
			return err
		}
		defer reducer.Close()
		reducer.Begin(t.Context(), 3, r.stream)
		return reducer.Finish()
	}
	wantErrors(t, "must be float32 or int64", runRanks(newJobs(t, 0, 2), func(r rank) error { return step(r, device.Int32, nil) })...)
	wantErrors(t, "step 3: .*cannot compress int64", runRanks(newJobs(t, 0, 2), func(r rank) error { return step(r, device.Int64, Compress(device.Float16)) })...)
	wantErrors(t, "hook panicked: oops", runRanks(newJobs(t, 0, 2), func(r rank) error {
		return step(r, device.Float32, func(context.Context, Bucket) error { panic("oops") })
	})...)
	// The healthy rank must not finish the step with the failed one's leftovers.
	wantErrors(t, "out of memory", runRanks(newJobs(t, 0, 2), func(r rank) error {
		if r.Rank == 1 {
			r.stream.Fail(device.ErrOutOfMemory)
		}
		err := step(r, device.Float32, nil)
		r.Control.Abort(err)
		return err
	})...)
}
