package cpu

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gopipe/gopipe/cpu/internal/team"
)

// Ranks in one process rarely finish a step's batches at the same moment. Those that wait lend
// their threads to the rest, which changes no result, as no kernel's depends on its threads.

const (
	// mostBorrowed bounds a device's borrowed threads, as a multiple of its own.
	mostBorrowed = 3
	// lendersPatience outlasts the kernel that is under way when a loan begins.
	lendersPatience = 20 * time.Millisecond
)

// cores is what the devices that lend to each other know together.
type cores struct {
	changing sync.Mutex
	teams    atomic.Pointer[[]*team.Team]
	// idle counts lent threads, and working the devices that may use them.
	idle, working atomic.Int32
}

var coresOfProcess cores

func (c *cores) change(edit func([]*team.Team) []*team.Team) {
	c.changing.Lock()
	defer c.changing.Unlock()
	var before []*team.Team
	if teams := c.teams.Load(); teams != nil {
		before = *teams
	}
	after := edit(slices.Clone(before))
	c.teams.Store(&after)
	c.working.Add(int32(len(after) - len(before)))
}

// shareWith makes p one of so many devices that lend to each other. It precedes p's streams.
func (p *processor) shareWith(shared *cores, devices int) {
	p.loan.cores, p.mostThreads = shared, p.threads*min(devices, 1+mostBorrowed)
	shared.change(func(teams []*team.Team) []*team.Team { return append(teams, p.team) })
}

func (p *processor) stopSharing() {
	if shared := p.loan.cores; shared != nil {
		shared.change(func(teams []*team.Team) []*team.Team {
			return slices.DeleteFunc(teams, func(t *team.Team) bool { return t == p.team })
		})
	}
}

// loan is the job that a device's threads run while they are lent. Its cores are nil if they never are.
type loan struct {
	*cores
	busy *atomic.Int32
	// served adds up the nanoseconds that the threads have computed for.
	served atomic.Int64
}

// Lend has the device's threads, the caller's among them, take part in the other devices' kernels while busy is above 0
// and such work keeps coming. It returns how long they computed on average.
func (p *processor) Lend(busy *atomic.Int32) time.Duration {
	l := &p.loan
	if l.cores == nil || busy.Load() == 0 {
		return 0
	}
	l.busy = busy
	l.working.Add(-1)
	p.team.RunAlone(l, p.threads)
	l.working.Add(1)
	return time.Duration(l.served.Swap(0) / int64(p.threads))
}

// Run implements team.Job.
func (l *loan) Run(int) {
	l.idle.Add(1)
	defer l.idle.Add(-1)
	for last := time.Now(); l.busy.Load() > 0 && time.Since(last) < lendersPatience; {
		other := l.awaitWork()
		if other == nil {
			// The goroutines that load data and report need a turn too.
			runtime.Gosched()
			continue
		}
		if began := time.Now(); other.Help() {
			last = time.Now()
			l.served.Add(int64(last.Sub(began)))
		}
	}
}

// awaitWork polls for some microseconds.
func (l *loan) awaitWork() *team.Team {
	const polls = 2048
	teams := *l.teams.Load()
	for i := 0; i < polls && l.busy.Load() > 0; i++ {
		if other := teams[i%len(teams)]; other.HasWork() {
			return other
		}
	}
	return nil
}

// threadsNow returns the device's own threads and its share of the lent ones.
func (p *processor) threadsNow() int {
	l := &p.loan
	if l.cores == nil {
		return p.threads
	}
	return min(p.threads+int(l.idle.Load()/max(l.working.Load(), 1)), p.mostThreads)
}
