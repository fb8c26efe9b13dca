package clustertest

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// outcome is all of a run that must not depend on its ranks.
type outcome struct{ checksum, hypotheses, metrics string }

func (p project) outcome() outcome {
	return outcome{p.checksum(), p.read("hypotheses/dev.jsonl"), fmt.Sprint(p.records("train"), p.records("eval"))}
}

var oneRank struct {
	sync.Once
	outcome
}

// wantAsOneRank compares a finished run, whose last invocation had the given ranks, with one rank's.
func (p project) wantAsOneRank(ranks int) {
	p.t.Helper()
	oneRank.Do(func() {
		alone := newProject(p.t)
		alone.start(nil, alone.command("--ranks", "1", "--threads", "1")...).Exits(0)
		oneRank.outcome = alone.outcome()
	})
	if got := p.outcome(); got != oneRank.outcome {
		p.t.Errorf("checksum %s, want %s\ngot  %s\nwant %s", got.checksum, oneRank.checksum, got.metrics, oneRank.metrics)
	}
	examples := 0
	for _, step := range p.records("train") {
		examples += step.Examples
	}
	summaries := p.records("summary")
	if last := summaries[len(summaries)-1]; last.Ranks != ranks || last.Step < 30 || examples != 2*trainWords || p.records("eval")[1].Examples != devWords {
		p.t.Errorf("%d examples, then %+v and %+v; want %d ranks", examples, last, p.records("eval"), ranks)
	}
}

func TestExactInOneProcess(t *testing.T) {
	for ranks := 1; ranks <= 4; ranks++ {
		p := newProject(t)
		p.start(nil, p.command("--ranks", strconv.Itoa(ranks), "--threads", strconv.Itoa(1+ranks%2))...).Exits(0)
		p.wantAsOneRank(ranks)
	}
}

func TestExactUnderPlainVariables(t *testing.T) {
	for size := 1; size <= 4; size++ {
		p := newProject(t)
		allExit(p.startPlain(size, nil), 0)
		p.wantAsOneRank(size)
	}
}

func TestExactUnderMPI(t *testing.T) {
	EachMPI(t, func(t *testing.T, mpi MPI) {
		for _, c := range [][2]int{{1, 1}, {2, 1}, {3, 1}, {4, 1}, {2, 2}} {
			p := newProject(t)
			p.start(nil, mpi.Run(t, c[0], p.command("--ranks", strconv.Itoa(c[1]))...)...).Exits(0, "from "+mpi.Family)
			p.wantAsOneRank(c[0] * c[1])
		}
	})
}

func TestExactWhenResumedOnOtherRanks(t *testing.T) {
	p := newProject(t)
	allExit(p.startPlain(2, nil, "--stop-after", "7"), 0)
	resumed := p.startPlain(3, nil)
	allExit(resumed, 0)
	resumed[0].Await("resuming from .* after step 7 of epoch 1")
	p.wantAsOneRank(3)
}

func TestFloatSumsAgreeAcrossTransports(t *testing.T) {
	inexact := []string{"--set", "train.exact=false", "--stop-after", "20"}
	alone := newProject(t)
	alone.start(nil, alone.command(append(inexact, "--ranks", "1")...)...).Exits(0)
	check := func(p project, tolerance float64) {
		got, want := p.records("train"), alone.records("train")
		if !slices.EqualFunc(got, want, func(a, b record) bool { return math.Abs(a.Loss-b.Loss) < tolerance }) || len(got) != 20 {
			p.t.Errorf("got %v, want %v", got, want)
		}
	}
	p := newProject(t)
	allExit(p.startPlain(3, nil, inexact...), 0)
	check(p, 1e-4)
	t.Run("MPI", func(t *testing.T) {
		for compress, tolerance := range map[string]float64{"{}": 1e-4, "{compress: bfloat16}": 1e-2} {
			p := newProject(t)
			p.start(nil, MPIs(t)[0].Run(t, 3, p.command(append(inexact, "--set", "train.sync="+compress)...)...)...).Exits(0)
			check(p, tolerance)
		}
	})
}

func TestParameterAveragingResumesExactly(t *testing.T) {
	local := []string{"--set", "train.exact=false", "--set", "train.sync={parameters: 5 steps}"}
	whole, cut := newProject(t), newProject(t)
	whole.start(nil, whole.command(append(local, "--ranks", "2")...)...).Exits(0)
	allExit(cut.startPlain(2, nil, append(local, "--stop-after", "7")...), 0)
	allExit(cut.startPlain(2, nil, local...), 0)
	if whole.outcome() != cut.outcome() {
		t.Errorf("resumed: %v\nwhole:   %v", cut.outcome(), whole.outcome())
	}
}
