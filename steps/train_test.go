package steps_test

import (
	"context"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/internal/tinytask"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/steps"
)

// allocationsByStep trains on two ranks, and returns the process's heap allocations in each step after the warm-up.
func allocationsByStep(t *testing.T, config steps.Config, warm, counted int) []uint64 {
	// The control round ends the run some steps ahead of the reports.
	config = stoppedAfter(fresh(t, config), warm+counted+5)
	config.Train.EarlyStop, config.Logging.Every = steps.Stalled{Watch: "dev.loss", Patience: 1}, steps.Interval{Epochs: 1}
	config.Logging.Report = new(false)
	var stats runtime.MemStats
	allocations := make([]uint64, 0, counted)
	config.Extensions = []steps.Extension{steps.ExtensionFunc(func(_ context.Context, r *steps.Rank) error {
		r.Observe(func(report *steps.Report) error {
			if r.Number() == 0 {
				before := stats.Mallocs
				if runtime.ReadMemStats(&stats); report.Step > warm && len(allocations) < counted {
					allocations = append(allocations, stats.Mallocs-before)
				}
			}
			return nil
		})
		return nil
	})}
	run(t, config, 2)
	return allocations
}

// The runtime starts a thread now and then, and some work goes by the clock. What a step allocates because of
// its batches, it allocates in every run.
func TestASteadyStepAllocatesNothing(t *testing.T) {
	const warm, counted, runs = 8, 60, 4
	for name, plan := range map[string]sharding.Config{
		"batches of any shape":  {Order: "bucket", Batch: sharding.Limits{MaxTokens: 44}},
		"batches of any length": {Order: "random", Batch: sharding.Limits{MaxSeqs: 3}},
	} {
		fewest := slices.Repeat([]uint64{math.MaxUint64}, counted)
		for run := 0; run < runs && slices.Max(fewest) > 0; run++ {
			config := tinytask.Config(t)
			config.Data = words(t, 2000, plan)
			for step, n := range allocationsByStep(t, config, warm, counted) {
				fewest[step] = min(fewest[step], n)
			}
		}
		if slices.Max(fewest) > 0 {
			t.Errorf("%s: in each of %d runs, the steps have allocated at least %v times", name, runs, fewest)
		}
	}
}
