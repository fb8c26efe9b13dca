package watch

import (
	"strings"
	"testing"
	"time"
)

// verdict ticks until the judge fails the job, for at most 100 ticks.
func verdict(ranks []*Rank, each func(tick int, news []Sighting)) (ticks int, message string) {
	judge := NewJudge(time.Second)
	for tick := 1; tick <= 100; tick++ {
		var news []Sighting
		for i, rank := range ranks {
			news = append(news, Sighting{Rank: i, Report: rank.Tick()})
		}
		each(tick, news)
		if err := judge.Tick(news); err != nil {
			return tick, err.Error()
		}
	}
	return 0, ""
}

func TestVerdicts(t *testing.T) {
	sum, counts := Call{"sum", 3}, Call{"counts", 4}
	for name, c := range map[string]struct {
		each  func(tick int, other *Rank, news *Sighting)
		ticks int
		want  string
	}{
		"stuck": {func(int, *Rank, *Sighting) {}, 11, "step 3: sum: no word from rank 1 for 1s: alive"},
		"busy in spells between the ticks": {func(tick int, other *Rank, _ *Sighting) {
			if tick < 50 {
				other.Busy()()
			}
		}, 61, "no word from rank 1"},
		"frozen after it began the call": {func(tick int, other *Rank, news *Sighting) {
			if news.Silent = max(tick-3, 0); tick == 1 {
				other.Lane("group").Begin(sum)
			}
		}, 14, "step 3: sum: no word from rank 1 for 1s: the process is frozen"},
		"frozen while busy": {func(tick int, _ *Rank, news *Sighting) { news.Silent, news.Report.Busy = tick, true }, 11, "frozen"},
		"waiting in another call": {func(tick int, other *Rank, _ *Sighting) {
			if tick == 1 {
				other.Lane("counts").Begin(counts)
			}
		}, 11, `rank 1 for 1s: it is itself waiting, in "counts" of step 4`},
		"all there": {func(tick int, other *Rank, _ *Sighting) {
			if tick == 1 {
				other.Lane("group").Begin(sum)
			}
		}, 11, "every rank began it"},
	} {
		ranks := []*Rank{{}, {}}
		ranks[0].Lane("group").Begin(sum)
		ticks, message := verdict(ranks, func(tick int, news []Sighting) { c.each(tick, ranks[1], &news[1]) })
		if ticks != c.ticks || !strings.Contains(message, c.want) {
			t.Errorf("%s: after %d ticks %q; want %d, %q", name, ticks, message, c.ticks, c.want)
		}
	}
}

func TestProgressIsNeverOverdue(t *testing.T) {
	ranks := []*Rank{{}}
	lane := ranks[0].Lane("group")
	if _, message := verdict(ranks, func(tick int, _ []Sighting) {
		if tick%9 == 0 {
			lane.Begin(Call{"sum", tick})
			if tick > 9 {
				lane.End()
			}
		}
	}); message != "" {
		t.Error(message)
	}
}

func TestOnlyABusyRankThatIsAwaitedExcusesAWait(t *testing.T) {
	for name, c := range map[string]struct {
		// lanes has the lane in which each rank waits, if any.
		lanes []string
		busy  []int
		want  string
	}{
		"the busy rank waits for a stuck one":  {[]string{"a", ""}, []int{0}, "no word from rank 1 for 1s: alive"},
		"all are busy in a call that hangs":    {[]string{"a", "a"}, []int{0, 1}, "every rank began it"},
		"a busy rank waits for a busy one":     {[]string{"a", ""}, []int{0, 1}, ""},
		"the busy rank has only a round ahead": {[]string{"ahead", "a"}, []int{0}, ""},
		"a chain of waits ends at a busy rank": {[]string{"a", "b", ""}, []int{2}, ""},
	} {
		var ranks []*Rank
		for i, lane := range c.lanes {
			if ranks = append(ranks, &Rank{}); lane != "" {
				ranks[i].Lane(lane).Begin(Call{lane, 3})
			}
		}
		for _, i := range c.busy {
			ranks[i].Busy()
		}
		if _, message := verdict(ranks, func(int, []Sighting) {}); !strings.Contains(message, c.want) || (message == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, message, c.want)
		}
	}
}
