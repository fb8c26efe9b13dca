// Command trainer trains a pipeline file on the CPU, and prints as JSON what the steps after a warm-up cost.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/gopipe/gopipe"
	_ "github.com/gopipe/gopipe/cpu"
	_ "github.com/gopipe/gopipe/hdf"
	_ "github.com/gopipe/gopipe/sources/arrow"
	_ "github.com/gopipe/gopipe/sources/text"
	"github.com/gopipe/gopipe/steps"
)

// cost covers the timed steps, but ComputeShare and the memory cover the warm-up too.
type cost struct {
	Seconds      float64 `json:"seconds"`
	Tokens       int64   `json:"tokens"`
	Allocations  uint64  `json:"allocations"`
	Parameters   int     `json:"parameters"`
	ComputeShare float64 `json:"compute_share"`
	// Memory is the most bytes that were resident, mapped files among them.
	Memory               int64 `json:"memory"`
	MemoryWithCheckpoint int64 `json:"memory_with_checkpoint"`
	steadyCount
}

func main() {
	options := gopipe.RunOptions{Device: "cpu"}
	flag.IntVar(&options.Ranks, "ranks", 1, "ranks in this process")
	flag.IntVar(&options.Threads, "threads", 1, "threads a rank")
	warmUp, timed := flag.Int("warm-up", 2, "steps before the clock starts, at least 1"), flag.Int("steps", 10, "steps to time")
	flag.Parse()
	options.StopAfter = *warmUp + *timed
	c, err := train(flag.Arg(0), options, *warmUp)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(c)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func train(path string, options gopipe.RunOptions, warmUp int) (*cost, error) {
	pipeline, err := gopipe.Load(path)
	if err != nil {
		return nil, err
	}
	defer pipeline.Close()
	if options.Output, err = os.MkdirTemp("", "gopipe-trainer"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(options.Output)
	c := new(cost)
	options.Extensions = []steps.Extension{steps.ExtensionFunc(func(_ context.Context, r *steps.Rank) error {
		if r.Number() == 0 {
			r.Observe(c.observer(warmUp, options.StopAfter))
		}
		return nil
	})}
	result, err := pipeline.Run(context.Background(), options)
	if err != nil {
		return nil, err
	}
	if result.Step != options.StopAfter {
		return nil, fmt.Errorf("%s ended at step %d of %d: raise train.epochs", path, result.Step, options.StopAfter)
	}
	c.ComputeShare = result.ComputeShare
	if c.MemoryWithCheckpoint, err = peakMemory(); err != nil {
		return nil, err
	}
	config, err := pipeline.Training(context.Background())
	if err != nil {
		return nil, err
	}
	for _, p := range config.Graph.Params() {
		c.Parameters += p.Len()
	}
	return c, nil
}

// peakMemory does not ask getrusage, whose figure begins at the size of the parent process.
func peakMemory() (int64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	var kilobytes int64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(line, &kilobytes)
	return kilobytes << 10, err
}

func (c *cost) observer(warmUp, last int) func(*steps.Report) error {
	var began time.Time
	var before, after runtime.MemStats
	return func(report *steps.Report) (err error) {
		c.after(report.Progress, warmUp, last)
		switch report.Step {
		case warmUp:
			runtime.ReadMemStats(&before)
			began, c.Tokens = time.Now(), 0
			return nil
		case last:
			// The run's checkpoint waits for this observer.
			c.Seconds = time.Since(began).Seconds()
			runtime.ReadMemStats(&after)
			c.Allocations = after.Mallocs - before.Mallocs
			c.Memory, err = peakMemory()
		}
		c.Tokens += report.Tokens
		return err
	}
}
