package watch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Interval returns the time between ticks.
func Interval(timeout time.Duration) time.Duration {
	return min(max(timeout/10, time.Millisecond), 500*time.Millisecond)
}

// Sighting is the latest news of a rank.
type Sighting struct {
	Rank   int
	Report Report
	// Silent counts the ticks since its process was last heard from.
	Silent int
}

// Judge applies the job's deadline.
type Judge struct {
	timeout time.Duration
	limit   int
	// idle counts the ticks since any rank was busy, and unexcused those since one kept another waiting.
	// That excuses every wait, because ranks that wait for it are in turn waited for.
	idle, unexcused int
	// closed counts the ticks since a rank has closed.
	closed int
}

// NewJudge returns a judge that expects to be called every Interval(timeout).
func NewJudge(timeout time.Duration) *Judge {
	interval := Interval(timeout)
	return &Judge{timeout: timeout, limit: int((timeout + interval - 1) / interval)}
}

// Silence returns an error if a process has been silent for the timeout.
func (j *Judge) Silence(ranks []Sighting) error {
	frozen := pick(ranks, func(s Sighting) bool { return s.Silent > j.limit })
	if len(frozen) == 0 {
		return nil
	}
	place := ""
	if wait, ok := longestWait(ranks, j.limit); ok {
		place = wait.Call.place()
	}
	return fmt.Errorf("%sno word from %s for %v: the process is frozen or cut off; check its host and the network",
		place, Names(frozen), j.timeout)
}

// Tick returns the job's failure, if any, given news of all its ranks.
func (j *Judge) Tick(ranks []Sighting) error {
	if j.idle++; slices.ContainsFunc(ranks, func(s Sighting) bool { return s.Report.Busy }) {
		j.idle = 0
	}
	if j.unexcused++; busyRankIsAwaited(ranks) {
		j.unexcused = 0
	}
	if err := j.Silence(ranks); err != nil {
		return err
	}
	if err := j.desertion(ranks); err != nil {
		return err
	}
	wait, ok := longestWait(ranks, j.limit)
	if !ok || wait.Ticks <= j.limit || j.unexcused <= j.limit {
		return nil
	}
	// A process that is falling silent explains the wait, and Silence will soon name it.
	if slices.ContainsFunc(ranks, func(s Sighting) bool { return s.Silent > j.limit/2 }) {
		return nil
	}
	return j.blame(ranks, wait)
}

// busyRankIsAwaited leaves out a busy rank that has begun every open call. It is only waiting itself,
// as at the start of a checkpoint, and must not hide a stuck peer.
func busyRankIsAwaited(ranks []Sighting) bool {
	latest := map[string]LaneReport{}
	for _, s := range ranks {
		for _, lane := range s.Report.Lanes {
			if lane.Ticks > 0 && lane.Finished >= latest[lane.Name].Finished {
				latest[lane.Name] = lane
			}
		}
	}
	for _, wait := range latest {
		if slices.ContainsFunc(ranks, func(s Sighting) bool { return s.Report.Busy && s.misses(wait) }) {
			return true
		}
	}
	return false
}

// blame names the ranks that hold up a call, sparing those that only wait for others.
func (j *Judge) blame(ranks []Sighting, wait LaneReport) error {
	late := pick(ranks, func(s Sighting) bool { return s.misses(wait) })
	if len(late) == 0 {
		return fmt.Errorf("%severy rank began it, but it has not ended in %v: check the network and the devices, or raise the timeout",
			wait.Call.place(), j.timeout)
	}
	detail := "alive, but stuck or slow; see its log, or raise the timeout"
	if stuck := pick(ranks, func(s Sighting) bool { return s.misses(wait) && s.longest().Ticks == 0 }); len(stuck) > 0 {
		late = stuck
	} else {
		other := ranks[slices.IndexFunc(ranks, func(s Sighting) bool { return s.misses(wait) })].longest().Call
		detail = fmt.Sprintf("it is itself waiting, in %q of step %d", other.Name, other.Step)
	}
	return fmt.Errorf("%sno word from %s for %v: %s", wait.Call.place(), Names(late), j.timeout, detail)
}

// desertion finds a call that can never end, because a rank has closed without making it.
func (j *Judge) desertion(ranks []Sighting) error {
	closed := slices.IndexFunc(ranks, func(s Sighting) bool { return s.Report.Closed })
	if closed < 0 {
		return nil
	}
	// A rank may have begun a round ahead of time, and be about to give it up.
	const grace = 4
	if j.closed++; j.closed <= grace || j.idle <= grace {
		return nil
	}
	for _, s := range ranks {
		for _, wait := range s.Report.Lanes {
			if wait.Ticks > 0 && ranks[closed].misses(wait) {
				return fmt.Errorf("%srank %d left the job without it: all ranks must make the same calls",
					wait.Call.place(), ranks[closed].Rank)
			}
		}
	}
	return nil
}

// longestWait looks only at ranks that have been heard from lately.
func longestWait(ranks []Sighting, limit int) (longest LaneReport, ok bool) {
	for _, s := range ranks {
		if wait := s.longest(); s.Silent <= limit/2 && wait.Ticks > longest.Ticks {
			longest = wait
		}
	}
	return longest, longest.Ticks > 0
}

func (s Sighting) longest() (longest LaneReport) {
	for _, lane := range s.Report.Lanes {
		if lane.Ticks > longest.Ticks {
			longest = lane
		}
	}
	return longest
}

func (s Sighting) misses(wait LaneReport) bool {
	return !slices.ContainsFunc(s.Report.Lanes, func(lane LaneReport) bool {
		return lane.Name == wait.Name && lane.Reached > wait.Finished
	})
}

func (c Call) place() string {
	if c == Closing {
		return c.Name + ": "
	}
	return fmt.Sprintf("step %d: %s: ", c.Step, c.Name)
}

func pick(ranks []Sighting, wanted func(Sighting) bool) (picked []int) {
	for _, s := range ranks {
		if wanted(s) {
			picked = append(picked, s.Rank)
		}
	}
	return picked
}

// Names words a list of ranks, such as "rank 2" or "ranks 1, 3".
func Names(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	return "ranks " + List(ranks)
}

// List joins numbers with commas, and cuts a long list short.
func List(numbers []int) string {
	const most = 8
	var words []string
	for _, number := range numbers[:min(len(numbers), most)] {
		words = append(words, strconv.Itoa(number))
	}
	if len(numbers) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), len(numbers)-most)
	}
	return strings.Join(words, ", ")
}
