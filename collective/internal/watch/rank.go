// Package watch decides whether a job that waits is stuck, and on whom.
//
// Ranks only count their calls, which costs no timer and no message. A few times per timeout their
// counts are reported to a Judge. Time is measured in those ticks, so a job that is suspended as a
// whole does not time out when it is resumed.
package watch

import (
	"slices"
	"sync"
)

// Rank records what one rank is waiting for.
type Rank struct {
	mu      sync.Mutex
	lanes   []*Lane
	busy    int
	wasBusy bool
	closed  bool
	// reported is the memory of the latest Report.
	reported []LaneReport
}

// Lane is a series of calls that all ranks make in the same order.
type Lane struct {
	rank     *Rank
	name     string
	finished int64
	open     []Call
	// ticks counts the reports in a row that found the same call open.
	ticks int
}

// Call names a collective.
type Call struct {
	Name string
	Step int
}

// Report is a rank's state at one tick.
type Report struct {
	// Busy is set if the rank did slow, legitimate work at any time since the last report.
	Busy   bool `json:",omitempty"`
	Closed bool `json:",omitempty"`
	Lanes  []LaneReport
}

// LaneReport is a lane's state at one tick.
type LaneReport struct {
	Name              string
	Reached, Finished int64
	// Call is the oldest that is not finished, and has been for Ticks.
	Call  Call `json:",omitzero"`
	Ticks int  `json:",omitempty"`
}

// Lane returns the lane of that name.
func (r *Rank) Lane(name string) *Lane {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, lane := range r.lanes {
		if lane.name == name {
			return lane
		}
	}
	lane := &Lane{rank: r, name: name}
	r.lanes = append(r.lanes, lane)
	r.reported = slices.Grow(r.reported[:0], len(r.lanes))
	return lane
}

// Busy holds off deadlines until done is called.
func (r *Rank) Busy() (done func()) {
	r.addBusy(1)
	return sync.OnceFunc(func() { r.addBusy(-1) })
}

func (r *Rank) addBusy(change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.busy += change
	r.wasBusy = true
}

// Closing is the call in which a closed rank waits for the others.
var Closing = Call{Name: "closing the job", Step: -1}

// Close records that the rank will begin no more calls, and waits for all others to close.
func (r *Rank) Close() {
	r.Lane("\x00close").Begin(Closing)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

// Tick advances the rank's clock and returns its state, which is valid until the next Tick.
func (r *Rank) Tick() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reported = r.reported[:len(r.lanes)]
	report := Report{Busy: r.busy > 0 || r.wasBusy, Closed: r.closed, Lanes: r.reported}
	r.wasBusy = false
	for i, lane := range r.lanes {
		state := LaneReport{Name: lane.name, Reached: lane.finished + int64(len(lane.open)), Finished: lane.finished}
		if len(lane.open) > 0 {
			lane.ticks++
			state.Call, state.Ticks = lane.open[0], lane.ticks
		}
		report.Lanes[i] = state
	}
	return report
}

// Begin records that the rank has reached its next call, and returns how many are now open.
func (l *Lane) Begin(call Call) int {
	l.rank.mu.Lock()
	defer l.rank.mu.Unlock()
	l.open = append(l.open, call)
	return len(l.open)
}

// End records that the oldest open call is over.
func (l *Lane) End() {
	l.rank.mu.Lock()
	defer l.rank.mu.Unlock()
	if len(l.open) > 0 {
		l.open = slices.Delete(l.open, 0, 1)
		l.finished++
		l.ticks = 0
	}
}

// Withdraw undoes the latest Begin.
func (l *Lane) Withdraw() {
	l.rank.mu.Lock()
	defer l.rank.mu.Unlock()
	if l.open = l.open[:len(l.open)-1]; len(l.open) == 0 {
		l.ticks = 0
	}
}
