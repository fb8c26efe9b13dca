package collective

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// keepsContract checks what every transport must do. It also runs under each MPI.
func keepsContract(r rank) error {
	for _, n := range []int{0, 1, 3, 7, 1000, 16385} {
		err := errors.Join(checkIntegerSum[int32](r, device.Int32, n), checkIntegerSum[int64](r, device.Int64, n),
			checkFloatSums(r, n), checkBroadcast(r, n, r.group.Size()), checkAllGather(r, n))
		if err != nil {
			r.Control.Abort(err)
			return fmt.Errorf("%d elements: %w", n, err)
		}
	}
	// These are more than the control channel sends ahead of an answer.
	const large = 140001
	return errors.Join(checkIntegerSum[int64](r, device.Int64, large), checkBroadcast(r, 2*large, 1), checkAllGather(r, large),
		checkSameBits(r), checkControl(r), r.group.Barrier(context.Background(), Call{Name: "end"}))
}

func fill[T any](n int, value func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func compare[T comparable](what any, err error, got, want []T) error {
	if err != nil || slices.Equal(got, want) {
		return err
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("%v: [%d] is %v, want %v", what, i, got[i], want[i])
		}
	}
	return fmt.Errorf("%v: %d values, want %d", what, len(got), len(want))
}

// triangle is the sum of rank+1 over all ranks.
func triangle(r rank) int { return r.group.Size() * (r.group.Size() + 1) / 2 }

func checkIntegerSum[T int32 | int64](r rank, dtype device.DType, n int) error {
	large := T(1)<<(8*dtype.Size()-7) + 1
	got := fill(n, func(i int) T { return T(r.Rank+1) * (large - T(i)) })
	err := r.group.AllReduce(context.Background(), Call{"sum", n}, r.stream, device.HostBuffer(dtype, got))
	return compare(dtype, err, got, fill(n, func(i int) T { return T(triangle(r)) * (large - T(i)) }))
}

func checkFloatSums(r rank, n int) error {
	for _, dtype := range []device.DType{device.Float32, device.BFloat16, device.Float16} {
		got := fill(n, func(i int) float32 { return float32((r.Rank+1)*(i%13-6)) / 4 })
		wide, sent := device.HostBuffer(device.Float32, got), must(r.dev.Alloc(dtype, n))
		device.Launch(r.stream, kernel.Convert{Dst: sent, Src: wide, Scale: 1})
		err := r.group.AllReduce(context.Background(), Call{"sum", n}, r.stream, sent)
		device.Launch(r.stream, kernel.Convert{Dst: wide, Src: sent, Scale: 1})
		if err := compare(dtype, err, got, fill(n, func(i int) float32 { return float32(triangle(r)*(i%13-6)) / 4 })); err != nil {
			return err
		}
	}
	return nil
}

// checkBroadcast tries the last ranks as roots.
func checkBroadcast(r rank, n, roots int) error {
	for root := r.group.Size() - roots; root < r.group.Size(); root++ {
		got := fill(n, func(i int) int32 { return int32(10*i + r.Rank) })
		err := r.group.Broadcast(context.Background(), Call{"broadcast", n}, r.stream, device.HostBuffer(device.Int32, got), root)
		if err := compare("broadcast", err, got, fill(n, func(i int) int32 { return int32(10*i + root) })); err != nil {
			return err
		}
	}
	return nil
}

func checkAllGather(r rank, n int) error {
	got, own := make([]int32, n*r.group.Size()), fill(n, func(i int) int32 { return int32(r.Rank*n + i + 1) })
	err := r.group.AllGather(context.Background(), Call{"gather", n}, r.stream, device.HostBuffer(device.Int32, got), device.HostBuffer(device.Int32, own))
	return compare("gather", err, got, fill(len(got), func(i int) int32 { return int32(i + 1) }))
}

// checkSameBits sums 1e8, 1 and -1e8, whose float32 sum depends on the order.
func checkSameBits(r rank) error {
	for _, n := range []int{1, 20000} {
		var first []float32
		for repeat := range 5 {
			sum := slices.Repeat([]float32{[]float32{1e8, 1, -1e8}[r.Rank%3]}, n)
			if err := r.group.AllReduce(context.Background(), Call{"bits", repeat}, r.stream, device.HostBuffer(device.Float32, sum)); err != nil {
				return err
			}
			if first == nil {
				first = sum
			}
			theirs, err := r.Control.Share(context.Background(), Call{"bits", repeat}, device.Bytes(first), 0)
			if err := compare("bits of the sum", err, device.Bytes(sum), theirs); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkControl runs rounds of three names at once.
func checkControl(r rank) error {
	rounds, ctx := errgroup.WithContext(context.Background())
	for _, name := range []string{"counts", "stop"} {
		rounds.Go(func() error {
			for step := range 30 {
				got := []int64{int64(r.Rank + 1), int64(step), int64(len(name))}
				n := int64(r.Control.Size())
				err := r.Control.Sum(ctx, Call{name, step}, got)
				if err := compare(name, err, got, []int64{int64(triangle(r)), n * int64(step), n * int64(len(name))}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	rounds.Go(func() error {
		for root := range r.Control.Size() {
			got, err := r.Control.Share(ctx, Call{"share", root}, bytes.Repeat([]byte{byte(r.Rank)}, 100*r.Rank), root)
			if err := compare("share", err, got, bytes.Repeat([]byte{byte(root)}, 100*root)); err != nil {
				return err
			}
		}
		return nil
	})
	return rounds.Wait()
}

func TestContract(t *testing.T) {
	for _, ranks := range [][]int{{1}, {2}, {3}, {1, 1, 1}, {2, 2}} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			jobs := newJobs(t, 0, ranks...)
			wantNoErrors(t, runRanks(jobs, keepsContract))
			wantNoErrors(t, closeAll(jobs))
		})
	}
}

func TestFloatsAreAddedInRankOrder(t *testing.T) {
	for _, ranks := range [][]int{{3}, {1, 1, 1}} {
		wantNoErrors(t, runRanks(newJobs(t, 0, ranks...), func(r rank) error {
			got := [][]float32{{1e8, 1e8, 1}, {1, -1e8, 1e8}, {-1e8, 1, -1e8}}[r.Rank]
			return compare("sum", r.group.AllReduce(t.Context(), Call{}, r.stream, device.HostBuffer(device.Float32, got)), got, []float32{0, 1, 0})
		}))
	}
}

func TestSteadyRoundsAllocateNothing(t *testing.T) {
	const rounds = 50
	wantNoErrors(t, runRanks(newJobs(t, 0, 3), func(r rank) (err error) {
		grads, counts := must(r.dev.Alloc(device.Float32, 50000)), make([]int64, 4)
		reducer := must(NewReducer(r.group, r.dev, grads, ReducerOptions{BucketBytes: 150000, Hook: Compress(device.BFloat16)}))
		defer reducer.Close()
		step := func() {
			reducer.Begin(t.Context(), 1, r.stream)
			reducer.Ready(40000)
			err = errors.Join(err, reducer.Finish(), r.Control.Sum(t.Context(), Call{Name: "counts"}, counts))
		}
		if r.Rank > 0 {
			for range rounds + 1 {
				step()
			}
		} else if allocations := testing.AllocsPerRun(rounds, step); allocations > 0 {
			return fmt.Errorf("%v allocations a step", allocations)
		}
		return err
	}))
}

func TestBadArguments(t *testing.T) {
	floats := func(n int) device.Buffer { return device.HostBuffer(device.Float32, make([]float32, n)) }
	for _, ranks := range []int{1, 2} {
		runRanks(newJobs(t, 0, ranks), func(r rank) error {
			ctx, call := t.Context(), Call{"test", 4}
			wantErrors(t, "step 4: test: cannot sum uint8", r.group.AllReduce(ctx, call, r.stream, floats(1).As(device.Uint8)))
			wantErrors(t, "the root is rank 2", r.group.Broadcast(ctx, call, r.stream, floats(1), 2))
			wantErrors(t, "needs room for .*, not 3", r.group.AllGather(ctx, call, r.stream, floats(3), floats(1)))
			_, err := r.Control.Share(ctx, call, nil, math.MinInt)
			wantErrors(t, "the root is", err)
			if ranks > 1 {
				wantErrors(t, "only host memory", r.group.AllReduce(ctx, call, r.stream, device.RemoteBuffer(device.Float32, 64, 1)))
			}
			return nil
		})
	}
}
