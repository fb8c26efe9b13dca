package collective

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gopipe/gopipe/device"
)

const shortTimeout = 600 * time.Millisecond

func TestStuckRankIsNamed(t *testing.T) {
	t.Parallel()
	onThreeRanks(t, shortTimeout, func(t *testing.T, jobs []*Job) {
		wantErrors(t, "^step 7: gradient all-reduce: no word from rank 1 for 600ms", runRanks(jobs, func(r rank) error {
			if r.Rank == 1 {
				return hang(r)
			}
			return r.group.Barrier(t.Context(), Call{"gradient all-reduce", 7})
		})...)
	})
}

func TestRankThatWaitsForTheStuckOneIsNotBlamed(t *testing.T) {
	t.Parallel()
	onThreeRanks(t, shortTimeout, func(t *testing.T, jobs []*Job) {
		wantErrors(t, "no word from rank 2 for", runRanks(jobs, func(r rank) error {
			switch r.Rank {
			case 0:
				return r.group.Barrier(t.Context(), Call{"barrier", 7})
			case 1:
				return r.Control.Sum(t.Context(), Call{"counts", 8}, []int64{1})
			}
			return hang(r)
		})...)
	})
}

func TestBusyRankIsLeftAlone(t *testing.T) {
	t.Parallel()
	onThreeRanks(t, shortTimeout, func(t *testing.T, jobs []*Job) {
		errs := runRanks(jobs, func(r rank) error {
			if r.Rank == 1 {
				done := r.Control.Busy("checkpoint")
				time.Sleep(3 * shortTimeout)
				done()
			}
			if err := r.group.Barrier(t.Context(), Call{"first", 1}); err != nil {
				return err
			}
			if r.Rank == 1 {
				return hang(r)
			}
			return r.group.Barrier(t.Context(), Call{"second", 2})
		})
		wantErrors(t, "^step 2: second: no word from rank 1", errs...)
	})
}

func TestAbortReachesEveryRank(t *testing.T) {
	onThreeRanks(t, 0, func(t *testing.T, jobs []*Job) {
		wantErrors(t, "^rank 2 failed: record 9 is damaged$", runRanks(jobs, func(r rank) error {
			if r.Rank == 2 {
				r.Control.Abort(errors.New("record 9 is damaged"))
			}
			err := r.group.Barrier(t.Context(), Call{})
			r.Control.Abort(errors.New("a later cause"))
			wantErrors(t, err.Error(), r.Control.Sum(t.Context(), Call{}, nil), hang(r))
			return err
		})...)
	})
}

func mismatchedSum(r rank) error {
	values := make([]float32, 100+r.Rank/2)
	return r.group.AllReduce(context.Background(), Call{"sum", 3}, r.stream, device.HostBuffer(device.Float32, values))
}

func TestMismatchedCalls(t *testing.T) {
	onThreeRanks(t, 0, func(t *testing.T, jobs []*Job) {
		wantErrors(t, `called "sum" of step 3 \(a sum of 100 float32\), but rank 2 called .*101 float32`, runRanks(jobs, mismatchedSum)...)
	})
	onThreeRanks(t, 0, func(t *testing.T, jobs []*Job) {
		wantErrors(t, `rank 0 called "a" of step 0 .* rank 1 called "b"`, runRanks(jobs, func(r rank) error {
			return r.group.Barrier(t.Context(), Call{Name: []string{"a", "b", "b"}[r.Rank]})
		})...)
	})
}

func TestCancelledWaitLeavesTheJobWhole(t *testing.T) {
	onThreeRanks(t, 0, func(t *testing.T, jobs []*Job) {
		wantNoErrors(t, runRanks(jobs, func(r rank) error {
			if r.Rank > 0 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(r.Rank)*20*time.Millisecond)
				defer cancel()
				wantErrors(t, "deadline exceeded", r.Control.Sum(ctx, Call{Name: "ahead"}, []int64{1}))
			}
			return r.group.Barrier(t.Context(), Call{})
		}))
		wantNoErrors(t, closeAll(jobs))
	})
}

func TestTrackerAppliesTheDeadline(t *testing.T) {
	t.Parallel()
	onThreeRanks(t, shortTimeout, func(t *testing.T, jobs []*Job) {
		wantErrors(t, "^step 2: nccl: no word from rank 2 ", runRanks(jobs, func(r rank) error {
			tracker := r.Control.(Tracker)
			tracker.BeginCall(Call{"nccl", 1})
			if r.Rank != 2 {
				tracker.BeginCall(Call{"nccl", 2})
			}
			tracker.EndCall()
			return hang(r)
		})...)
	})
}

func TestCloseWaitsForEveryProcess(t *testing.T) {
	t.Parallel()
	jobs := newJobs(t, shortTimeout, 1, 1, 1)
	var written atomic.Bool
	wantNoErrors(t, runRanks(jobs, func(r rank) error {
		if r.Rank == 2 {
			done := r.Control.Busy("checkpoint")
			time.Sleep(2 * shortTimeout)
			written.Store(true)
			done()
		}
		if err := r.job.Close(); err != nil || written.Load() {
			return err
		}
		return errors.New("Close returned while rank 2 still worked")
	}))
}

func TestCloseNamesARankThatNeverCloses(t *testing.T) {
	t.Parallel()
	wantErrors(t, "^closing the job: no word from rank 1 ", runRanks(newJobs(t, shortTimeout, 1, 1), func(r rank) error {
		if r.Rank == 1 {
			return hang(r)
		}
		return r.job.Close()
	})...)
}

func TestRankThatLeavesEarlyIsNamedBeforeTheTimeout(t *testing.T) {
	t.Parallel()
	wantErrors(t, "^step 5: sum: rank 1 left the job without it", runRanks(newJobs(t, time.Hour, 1, 1), func(r rank) error {
		if r.Rank == 1 {
			return r.job.Close()
		}
		return r.group.Barrier(t.Context(), Call{"sum", 5})
	})...)
}
