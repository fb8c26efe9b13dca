package team

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type jobFunc func(part int)

func (f jobFunc) Run(part int) { f(part) }

func TestEveryPartRunsOnce(t *testing.T) {
	for _, spin := range []time.Duration{0, 20 * time.Microsecond} {
		team := New(4, spin)
		var callers sync.WaitGroup
		for range 2 {
			callers.Go(func() {
				for round := range 3000 {
					runs := make([]int, round%7)
					team.Run(jobFunc(func(part int) { runs[part]++ }), len(runs))
					for part, n := range runs {
						if n != 1 {
							t.Errorf("spin %v, round %d: part %d ran %d times", spin, round, part, n)
							return
						}
					}
				}
			})
		}
		callers.Wait()
		team.Close()
	}
}

// The parts wait for each other, so this ends only if sleeping helpers wake and run them at once.
func TestIdleHelpersSleepAndWake(t *testing.T) {
	team := New(3, time.Millisecond)
	defer team.Close()
	for range 3 {
		for i := range team.helpers {
			for deadline := time.Now().Add(time.Minute); !team.helpers[i].asleep.Load(); time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("helper %d never sleeps", i)
				}
			}
		}
		var started sync.WaitGroup
		started.Add(3)
		team.Run(jobFunc(func(int) { started.Done(); started.Wait() }), 3)
	}
}

func TestOthersHelpWithOpenJobsOnly(t *testing.T) {
	team := New(1, 0)
	defer team.Close()
	var helped bool
	// The first part is the caller's, so the second waits meanwhile.
	job := jobFunc(func(part int) {
		if part == 0 {
			var outsider sync.WaitGroup
			outsider.Go(func() { helped = team.Help() })
			outsider.Wait()
		}
	})
	if team.Run(job, 2); !helped {
		t.Error("an open job had no part for an outsider")
	}
	if team.RunAlone(job, 2); helped {
		t.Error("an outsider took a reserved part")
	}
}

func TestRunAfterClose(t *testing.T) {
	team := New(2, 0)
	team.Close()
	team.Close()
	var runs atomic.Int32
	if team.Run(jobFunc(func(int) { runs.Add(1) }), 2); runs.Load() != 2 {
		t.Errorf("%d of 2 parts ran", runs.Load())
	}
}
