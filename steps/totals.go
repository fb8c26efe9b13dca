package steps

import (
	"context"
	"fmt"
	"time"

	"github.com/gopipe/gopipe/internal/console"
)

// Summary describes this invocation's training.
type Summary struct {
	// Step is the step reached.
	Step  int `json:"step"`
	Ranks int `json:"ranks"`
	// Examples and Tokens count over all ranks; padding is no token.
	Examples int64 `json:"examples"`
	Tokens   int64 `json:"tokens"`
	// TrainSeconds is the wall time of the training loop, less evaluation.
	TrainSeconds float64 `json:"train_seconds"`
	// ComputeShare is the part of that, from 0 to 1, which the worst rank spent computing.
	ComputeShare float64 `json:"compute_share"`
}

// totals is what a rank has done over some steps. The counts are the job's, the times its own.
type totals struct {
	steps, examples, tokens                          int64
	wall, computing, waitingForData, waitingForPeers time.Duration
}

func (t *totals) add(other totals) { *t = t.plus(1, other) }

func (t totals) since(earlier totals) totals { return t.plus(-1, earlier) }

func (t totals) plus(sign int64, o totals) totals {
	d := time.Duration(sign)
	return totals{
		t.steps + sign*o.steps, t.examples + sign*o.examples, t.tokens + sign*o.tokens,
		t.wall + d*o.wall, t.computing + d*o.computing, t.waitingForData + d*o.waitingForData, t.waitingForPeers + d*o.waitingForPeers,
	}
}

// totals returns the invocation's so far. The reporter must have been flushed.
func (r *Rank) totals() totals {
	t := r.reporter.totals
	t.wall = r.clock.elapsed()
	return t
}

// rankUsage is where one rank's time and memory went.
type rankUsage struct {
	Seconds      float64 `json:"-"`
	Computing    float64 `json:"computing"`
	Data         float64 `json:"waiting_for_data"`
	Peers        float64 `json:"waiting_for_peers"`
	HostMemory   int64   `json:"host_memory"`
	DeviceMemory int64   `json:"device_memory"`
}

func (u rankUsage) String() string {
	return fmt.Sprintf("%.1f%% computing, %.1f%% waiting for data, %.1f%% waiting for peers; peak memory %s in its process, %s on its device",
		100*u.Computing, 100*u.Data, 100*u.Peers, console.Bytes(u.HostMemory), console.Bytes(u.DeviceMemory))
}

// gatherUsage returns every rank's usage, and the one that computed least.
func (r *Rank) gatherUsage(ctx context.Context, t totals) (all []rankUsage, worst rankUsage, err error) {
	own := []int64{
		int64(t.wall), int64(t.computing), int64(t.waitingForData), int64(t.waitingForPeers), peakHostMemory(), r.device.PeakMemory(),
	}
	table := make([]int64, len(own)*r.Ranks())
	copy(table[len(own)*r.Number():], own)
	if err := r.control.Sum(ctx, r.call("reporting times"), table); err != nil {
		return nil, worst, err
	}
	for rank := range r.Ranks() {
		row := table[len(own)*rank:]
		share := func(part int64) float64 { return min(float64(part)/float64(max(row[0], 1)), 1) }
		u := rankUsage{time.Duration(row[0]).Seconds(), share(row[1]), share(row[2]), share(row[3]), row[4], row[5]}
		if all = append(all, u); rank == 0 || u.Computing < worst.Computing {
			worst = u
		}
	}
	return all, worst, nil
}

func (r *Rank) summarise(ctx context.Context, t totals) (Summary, error) {
	all, worst, err := r.gatherUsage(ctx, t)
	if err != nil {
		return Summary{}, err
	}
	s := Summary{
		Step: r.progress.Step, Ranks: r.Ranks(), Examples: t.examples, Tokens: t.tokens,
		TrainSeconds: all[0].Seconds, ComputeShare: worst.Computing,
	}
	if t.steps > 0 {
		r.Log().Info(fmt.Sprintf("reached step %d: %s", s.Step, describeSpeed(t, s.TrainSeconds, s.ComputeShare)))
	}
	return s, r.output.record("summary", s)
}

func describeSpeed(t totals, seconds, computeShare float64) string {
	return fmt.Sprintf("%s, %s examples in %.1f s, %s tokens/s, %.1f%% computing", plural(int(t.steps), "step"),
		console.Count(t.examples), seconds, console.Count(int64(float64(t.tokens)/seconds)), 100*computeShare)
}
