// Package team runs the parts of one job on a fixed set of threads.
package team

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Job is work cut into parts that may run at once.
type Job interface {
	Run(part int)
}

// Team is the calling goroutine and its helpers. Whoever is free takes the next part, so a helper
// that is asleep or has no core delays nothing.
type Team struct {
	helpers []*sleeper
	caller  sleeper
	spin    time.Duration
	running sync.Mutex
	exited  sync.WaitGroup
	closed  atomic.Bool

	// job and parts change only while no part is unfinished.
	job   Job
	parts int
	// Any goroutine may claim the open parts, and only the team the reserved ones.
	open, reserved, unfinished atomic.Int64
}

// New starts threads-1 helpers. A thread that runs out of work polls for spin, then sleeps.
func New(threads int, spin time.Duration) *Team {
	t := &Team{spin: spin}
	t.caller.bell = make(chan struct{}, 1)
	for range threads - 1 {
		helper := &sleeper{bell: make(chan struct{}, 1)}
		t.helpers = append(t.helpers, helper)
		t.exited.Go(func() {
			for !t.closed.Load() {
				t.work(&t.open)
				t.work(&t.reserved)
				helper.await(t.spin, func() bool { return t.HasWork() || t.reserved.Load() > 0 || t.closed.Load() })
			}
		})
	}
	return t
}

// Run returns when every part has run. While the team is busy with another job, the caller runs all parts.
func (t *Team) Run(job Job, parts int) { t.run(job, parts, &t.open) }

// RunAlone is Run without Help.
func (t *Team) RunAlone(job Job, parts int) { t.run(job, parts, &t.reserved) }

func (t *Team) run(job Job, parts int, unclaimed *atomic.Int64) {
	if parts <= 1 || !t.running.TryLock() {
		for part := range parts {
			job.Run(part)
		}
		return
	}
	defer t.running.Unlock()
	t.job, t.parts = job, parts
	t.unfinished.Store(int64(parts - 1))
	unclaimed.Store(int64(parts - 1))
	for i := range min(parts-1, len(t.helpers)) {
		t.helpers[i].wake()
	}
	job.Run(0)
	t.work(unclaimed)
	t.caller.await(t.spin, func() bool { return t.unfinished.Load() == 0 })
}

// HasWork reports whether a part waits for a thread.
func (t *Team) HasWork() bool { return t.open.Load() > 0 }

// Help runs the parts that wait, and reports whether there were any. Any goroutine may call it.
func (t *Team) Help() bool { return t.work(&t.open) }

func (t *Team) work(unclaimed *atomic.Int64) (helped bool) {
	for left := unclaimed.Load(); left > 0; left = unclaimed.Load() {
		if !unclaimed.CompareAndSwap(left, left-1) {
			continue
		}
		t.job.Run(t.parts - int(left))
		if t.unfinished.Add(-1) == 0 {
			t.caller.wake()
		}
		helped = true
	}
	return helped
}

// Close ends the helpers. Later jobs run on their caller.
func (t *Team) Close() {
	t.closed.Store(true)
	for i := range t.helpers {
		t.helpers[i].wake()
	}
	t.exited.Wait()
}

// sleeper lets one goroutine wait for a condition. Whoever makes it true calls wake.
type sleeper struct {
	asleep atomic.Bool
	bell   chan struct{}
}

// pollsPerYield is some microseconds of polling, after which other goroutines get a turn.
const pollsPerYield = 4096

func (s *sleeper) await(spin time.Duration, ready func() bool) {
	for start := time.Now(); time.Since(start) < spin; runtime.Gosched() {
		for range pollsPerYield {
			if ready() {
				return
			}
		}
	}
	for !ready() {
		s.asleep.Store(true)
		// Whoever clears asleep decides: wake rings the bell, and that ring must be taken.
		if !ready() || !s.asleep.CompareAndSwap(true, false) {
			<-s.bell
		}
	}
}

func (s *sleeper) wake() {
	if s.asleep.Load() && s.asleep.CompareAndSwap(true, false) {
		s.bell <- struct{}{}
	}
}
