package cuda_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

type rank struct {
	*collective.Member
	dev    device.Device
	stream device.Stream
	group  collective.Group
}

var call = collective.Call{Name: "test call", Step: 7}

// runRanks gives each rank of a job in this process a GPU and a group, and returns their errors.
func runRanks(t *testing.T, ranks int, timeout time.Duration, body func(r rank) error) []error {
	job, errs := collective.Local(ranks, timeout), make([]error, ranks)
	defer job.Close()
	var all sync.WaitGroup
	for i, member := range job.Members() {
		all.Go(func() {
			dev := must(cuda.Open(device.Options{LocalRank: i, LocalRanks: ranks, ProcessRanks: 1}))
			group, err := member.Group(t.Context(), dev)
			if err == nil {
				err = errors.Join(body(rank{member, dev, must(dev.NewStream()), group}), group.Close())
			}
			errs[i] = errors.Join(err, dev.Close())
		})
	}
	all.Wait()
	return errs
}

// reduceOne sums a value and waits for it.
func (r rank) reduceOne(ctx context.Context) error {
	if err := r.group.AllReduce(ctx, call, r.stream, upload(r.dev, r.stream, 1)); err != nil {
		return err
	}
	return r.stream.Sync(ctx)
}

func expectAll(t *testing.T, errs []error, parts ...string) {
	t.Helper()
	for _, err := range errs {
		expectLine(t, err, parts...)
	}
}

func TestCollectives(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 3, Sanitized: true}, func(t *testing.T) {
		ctx := t.Context()
		check(t, errors.Join(runRanks(t, 3, time.Minute, func(r rank) error {
			own := float32(r.Rank + 1)
			sum, copied, gathered := upload(r.dev, r.stream, own, 10*own), upload(r.dev, r.stream, own), must(r.dev.Alloc(device.Float32, 3))
			double(r.stream, sum)
			err := errors.Join(
				r.group.AllReduce(ctx, call, r.stream, sum),
				r.group.AllReduce(ctx, call, r.stream, sum.Slice(0, 0)),
				r.group.AllGather(ctx, call, r.stream, gathered, copied),
				r.group.Broadcast(ctx, call, r.stream, copied, 2),
				r.group.Barrier(ctx, call))
			double(r.stream, sum)
			expect(t, r.stream, sum, 24, 240)
			expect(t, r.stream, gathered, 1, 2, 3)
			expect(t, r.stream, copied, 3)

			for _, dtype := range []device.DType{device.BFloat16, device.Float16} {
				wide, narrow := upload(r.dev, r.stream, own, -own), must(r.dev.Alloc(dtype, 2))
				device.Launch(r.stream, kernel.Convert{Dst: narrow, Src: wide, Scale: 1})
				err = errors.Join(err, r.group.AllReduce(ctx, call, r.stream, narrow))
				device.Launch(r.stream, kernel.Convert{Dst: wide, Src: narrow, Scale: 1})
				expect(t, r.stream, wide, 6, -6)
			}
			exact, values := must(r.dev.Alloc(device.Int64, 1)), []int64{1<<60 + 1<<31 + int64(r.Rank)}
			r.stream.Upload(exact, device.Bytes(values))
			err = errors.Join(err, r.group.AllReduce(ctx, call, r.stream, exact))
			r.stream.Download(device.Bytes(values), exact)
			if err = errors.Join(err, r.stream.Sync(ctx)); values[0] != 3<<60+3<<31+3 {
				t.Errorf("the sum of integers is %d", values[0])
			}
			return err
		})...))
	})
}

func TestPaddedMerge(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 2}, func(t *testing.T) {
		parts := []collective.Array[int32]{{Shape: []int{1, 3}, Values: []int32{1, 2, 3}}, {Shape: []int{2, 1}, Values: []int32{4, -1}}}
		check(t, errors.Join(runRanks(t, 2, time.Minute, func(r rank) error {
			merged, err := collective.Merge(t.Context(), r.group, r.dev, r.stream, call, parts[r.Rank], -1)
			if !slices.Equal(merged.Shape, []int{3, 3}) || !slices.Equal(merged.Values, []int32{1, 2, 3, 4, -1, -1, -1, -1, -1}) {
				t.Errorf("got %v", merged)
			}
			return err
		})...))
	})
}

func TestBucketsReduceOnTheirOwnStream(t *testing.T) {
	for eager := range 3 {
		t.Run(fmt.Sprint("eager stream ", eager), func(t *testing.T) {
			standin.Run(t, standin.Options{GPUs: 2, Eager: eager}, func(t *testing.T) {
				check(t, errors.Join(runRanks(t, 2, time.Minute, func(r rank) error {
					grads := upload(r.dev, r.stream, 1, 2, 3)
					reducer := must(collective.NewReducer(r.group, r.dev, grads, collective.ReducerOptions{BucketBytes: 4}))
					defer reducer.Close()
					for step := range 3 {
						reducer.Begin(t.Context(), step, r.stream)
						for i := range grads.Len() {
							double(r.stream, grads.Slice(i, i+1))
							reducer.Ready(i + 1)
						}
						if err := reducer.Finish(); err != nil {
							return err
						}
					}
					expect(t, r.stream, grads, 64, 128, 192)
					return nil
				})...))
			})
		})
	}
}

// The stand-in refuses a call that may block while only some ranks have queued a collective.
func TestAllocatingBesideCollectivesCannotDeadlock(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 2}, func(t *testing.T) {
		check(t, errors.Join(runRanks(t, 2, time.Minute, func(r rank) (err error) {
			var allocator sync.WaitGroup
			var stop atomic.Bool
			allocator.Go(func() {
				for !stop.Load() {
					r.dev.Free(must(r.dev.Alloc(device.Uint8, 1)))
				}
			})
			b := upload(r.dev, r.stream, 1)
			for i := 0; i < 20 && err == nil; i++ {
				err = r.group.AllReduce(t.Context(), call, r.stream, b)
			}
			stop.Store(true)
			allocator.Wait()
			expect(t, r.stream, b, 1<<20)
			return err
		})...))
	})
}

func TestGroupsThatCannotStart(t *testing.T) {
	for name, c := range map[string]struct {
		options standin.Options
		want    string
	}{
		"no NCCL": {standin.Options{GPUs: 2, Env: []string{"GOPIPE_LIBNCCL=/nowhere/libnccl.so.2"}}, "cannot load NCCL"},
		"one GPU": {standin.Options{}, "ranks 0 and 1 are on the same GPU: start no more ranks on a host than it has GPUs"},
	} {
		t.Run(name, func(t *testing.T) {
			standin.Run(t, c.options, func(t *testing.T) { expectAll(t, runRanks(t, 2, time.Minute, nil), c.want) })
		})
	}
}

func TestOneRankNeedsNoNCCL(t *testing.T) {
	standin.Run(t, standin.Options{Env: []string{"GOPIPE_LIBNCCL=/nowhere/libnccl.so.2"}}, func(t *testing.T) {
		check(t, runRanks(t, 1, time.Minute, func(r rank) error { return r.reduceOne(t.Context()) })[0])
	})
}

func TestRanksThatDisagreeAreRefused(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 2}, func(t *testing.T) {
		expectAll(t, runRanks(t, 2, time.Minute, func(r rank) error {
			return r.group.AllReduce(t.Context(), call, r.stream, must(r.dev.Alloc(device.Float32, 1+r.Rank)))
		}), "step 7: test call", "all ranks must make the same calls")
	})
}

func TestAMissingRankIsNamed(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 2}, func(t *testing.T) {
		expectLine(t, runRanks(t, 2, 2*time.Second, func(r rank) error {
			if r.Rank == 1 {
				<-r.Control.Context().Done()
				return nil
			}
			return r.reduceOne(t.Context())
		})[0], "step 7: test call: no word from rank 1")
	})
}

func TestABusyRankIsWaitedFor(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 2}, func(t *testing.T) {
		check(t, errors.Join(runRanks(t, 2, 2*time.Second, func(r rank) error {
			if r.Rank == 1 {
				done := r.Control.Busy("a checkpoint")
				time.Sleep(3 * time.Second)
				done()
			}
			return r.reduceOne(t.Context())
		})...))
	})
}

// An aborted collective lets its stream run on. No wait may then succeed, and Free must return.
func TestStuckCollectivesAreAborted(t *testing.T) {
	for name, c := range map[string]struct {
		timeout time.Duration
		setting string
		abort   error
		want    string
	}{
		"deadline":        {timeout: 2 * time.Second, want: "step 7: test call: every rank began it, but it has not ended"},
		"failed peer":     {timeout: time.Minute, abort: errors.New("a damaged record"), want: "rank 1 failed: a damaged record"},
		"network failure": {timeout: time.Minute, setting: "STANDIN_NETWORK_FAILS_AT=1", want: "remote process exited"},
	} {
		t.Run(name, func(t *testing.T) {
			standin.Run(t, standin.Options{GPUs: 2, Env: append([]string{"STANDIN_COLLECTIVES_HANG=1"}, strings.Fields(c.setting)...)}, func(t *testing.T) {
				traced := startTrace(t)
				expectAll(t, runRanks(t, 2, c.timeout, func(r rank) error {
					b := upload(r.dev, r.stream, 1)
					if err := r.group.AllReduce(t.Context(), call, r.stream, b); err != nil {
						return err
					}
					if r.Rank == 1 && c.abort != nil {
						r.Control.Abort(c.abort)
					}
					r.dev.Free(b)
					return r.stream.Sync(t.Context())
				}), c.want)
				if aborts := countPrefix(traced(), "abort"); aborts != 2 {
					t.Errorf("%d communicators were aborted", aborts)
				}
			})
		})
	}
}

// Rank 1's NCCL reports a broken connection before the control channel brings the cause.
func TestALostPeerIsNotBlamedOnItsNeighbour(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 2, Env: []string{"STANDIN_COLLECTIVES_HANG=1", "STANDIN_NETWORK_FAILS_AT=1"}}, func(t *testing.T) {
		traced := startTrace(t)
		expectAll(t, runRanks(t, 2, time.Minute, func(r rank) error {
			if r.Rank == 1 {
				return r.reduceOne(t.Context())
			}
			var crash sync.WaitGroup
			defer crash.Wait()
			crash.Go(func() {
				for countPrefix(traced(), "network failure") == 0 && r.Control.Context().Err() == nil {
					time.Sleep(5 * time.Millisecond)
				}
				r.Control.Abort(errors.New("a crash"))
			})
			return r.reduceOne(t.Context())
		}), "rank 0 failed: a crash")
	})
}
