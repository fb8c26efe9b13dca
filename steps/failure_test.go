package steps_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/internal/tinytask"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/steps"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
	"github.com/gopipe/gopipe/steps/optim"
)

func TestALossGoneNaNHarmsNoCheckpoint(t *testing.T) {
	for exact, want := range map[bool]string{false: `the loss of node "loss" is NaN`, true: "that train.exact can add"} {
		config := tinytask.Config(t)
		config.Train.Exact, config.Checkpoints = exact, steps.Checkpoints{Every: steps.Interval{Steps: 1}, Keep: 2}
		run(t, stoppedAfter(config, 2), 2)
		model := tinytask.Model(t, config.Output)
		config.Train.Optimizer.LR, config.Checkpoints.Every = 1e30, steps.Interval{Steps: 2}
		_, err := tryRun(t, config, 2)
		checkError(t, err, "step 4 ", want, "lower train.optimizer.lr")
		if names := checkpoints(t, config); !bytes.Equal(tinytask.Model(t, config.Output), model) || len(names) != 3 {
			t.Errorf("the checkpoints have changed: %v", names)
		}
	}
}

func TestBadExamplesAreNamed(t *testing.T) {
	fields := scoreFields("")
	fields[1].Classes = 0
	good := costing(2, 1)
	for want, target := range map[string][]int32{
		`example "1", field "target": label 2 at position 1 is outside 0 to 1`:                  {0, 2},
		`node "loss": in example "1", "shifted" has 2 positions (as scores) and "target" has 3`: {0, 1, 0},
	} {
		_, err := tryRun(t, scoredConfig(t, fields, 1, 2, good, map[string]any{"scores": good["scores"], "target": target}), 2)
		checkError(t, err, "data.train", want)
	}
}

func watchedConfig(t *testing.T, before func(context.Context, []int64) error) steps.Config {
	config, source := tinytask.Config(t), &watched{Source: tinytask.Words(t, 200)}
	config.Data = tinytask.Dataset(t, "train", source, sharding.Config{Batch: sharding.Limits{MaxSeqs: 4}})
	config.Data.Fingerprint()
	source.before = before
	return config
}

func TestOneRanksDamagedRecordFailsAll(t *testing.T) {
	damage := errors.New("train.hdf: record 101 is corrupt")
	_, err := tryRun(t, watchedConfig(t, func(_ context.Context, ids []int64) error {
		if slices.Contains(ids, 101) {
			return damage
		}
		return nil
	}), 4)
	if !errors.Is(err, damage) {
		t.Errorf("got %v", err)
	}
}

func TestARankWhoseSourceBlocksIsNamed(t *testing.T) {
	unblock := make(chan struct{})
	defer close(unblock)
	config := watchedConfig(t, func(_ context.Context, ids []int64) error {
		if slices.Contains(ids, 101) { // batch 25, which is rank 1's in step 7
			<-unblock
		}
		return nil
	})
	config.Train.Timeout = time.Second
	_, err := tryRun(t, config, 4)
	checkError(t, err, "rank 1", "control round", "step 6")
}

func TestAFailureIsInTheLogOfARankThatNeverReturns(t *testing.T) {
	stuck, unblock := make(chan struct{}), make(chan struct{})
	config := tinytask.Config(t)
	defer func() {
		// Rank 0 writes to the folder until it unlocks it.
		close(unblock)
		lock := flock.New(filepath.Join(config.Output, ".lock"))
		check(t, errors.Join(lock.Lock(), lock.Unlock()))
	}()
	config.Extensions = []steps.Extension{hook("trouble", after(2), func(_ context.Context, r *steps.Rank) error {
		if r.Number() == 1 {
			<-stuck
			return errors.New("the disk is on fire")
		}
		close(stuck)
		<-unblock
		return nil
	})}
	_, err := tryRun(t, config, 2)
	checkError(t, err, "the disk is on fire")
	for rank := range 2 {
		text, err := os.ReadFile(console.LogFile(config.Output, rank, 2))
		if err != nil || strings.Count(string(text), "the disk is on fire") != 1 {
			t.Errorf("rank %d's log should give the cause once: %v\n%s", rank, err, text)
		}
	}
}

func TestABusyRankIsLeftAlone(t *testing.T) {
	config := stoppedAfter(tinytask.Config(t), 4)
	config.Train.Timeout = time.Second
	config.Extensions = []steps.Extension{hook("slow", after(2), func(_ context.Context, r *steps.Rank) error {
		if r.Number() == 1 {
			time.Sleep(2 * config.Train.Timeout)
		}
		return nil
	})}
	if result := run(t, config, 2); result.Step != 4 {
		t.Errorf("%+v", result)
	}
}

func TestAPanicInAHookFailsTheJob(t *testing.T) {
	config := tinytask.Config(t)
	config.Extensions = []steps.Extension{hook("buggy", after(2), func(_ context.Context, r *steps.Rank) error {
		if r.Number() == 1 {
			panic("a user's bug")
		}
		return nil
	})}
	_, err := tryRun(t, config, 2)
	if _, ok := errors.AsType[*pipe.PanicError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestAPanicInAnObserverFailsTheJob(t *testing.T) {
	config := tinytask.Config(t)
	config.Extensions = []steps.Extension{steps.ExtensionFunc(func(_ context.Context, r *steps.Rank) error {
		r.Observe(func(*steps.Report) error { panic("a user's bug") })
		return nil
	})}
	_, err := tryRun(t, config, 2)
	if _, ok := errors.AsType[*pipe.PanicError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestCancellingAbandonsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	config := tinytask.Config(t)
	config.Extensions = []steps.Extension{hook("cancel", after(2), func(ctx context.Context, _ *steps.Rank) error {
		cancel()
		<-ctx.Done()
		return nil
	})}
	if _, err := steps.Run(ctx, config); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTwoRunsCannotShareAnOutputFolder(t *testing.T) {
	first := stoppedAfter(tinytask.Config(t), 3)
	second := first
	first.Extensions = []steps.Extension{hook("second run", after(2), func(context.Context, *steps.Rank) error {
		if _, err := tryRun(t, second, 1); err == nil || !strings.Contains(err.Error(), "another run is using the output folder") {
			t.Errorf("the second run gave %v", err)
		}
		return nil
	})}
	run(t, first, 1)
	checkClose(t, "steps logged", column(t, first, "train", "step"), []float64{1, 2, 3}, 0)
}

func TestSettingsThatCannotWorkAreRefusedBeforeStepOne(t *testing.T) {
	strided := words(t, 20, sharding.Config{Shard: sharding.Strided})
	hundred := steps.Interval{Steps: 100}
	for want, change := range map[string]func(*steps.Config){
		"train.epochs is missing":                func(c *steps.Config) { c.Train.Epochs = 0 },
		"train.batches_per_step is missing":      func(c *steps.Config) { c.Train.BatchesPerStep = 0 },
		"train.optimizer.lr is missing":          func(c *steps.Config) { c.Train.Optimizer.LR = 0 },
		"train.optimizer.betas is [0.9]":         func(c *steps.Config) { c.Train.Optimizer.Betas = []float64{0.9} },
		"train.schedule.over has no effect":      func(c *steps.Config) { c.Train.Schedule = optim.Schedule{Over: optim.Span{Steps: 1}} },
		`did you mean "bfloat16"?`:               func(c *steps.Config) { c.Train.Precision = "bfloat" },
		"does not compute in float16":            func(c *steps.Config) { c.Train.Precision = "float16" },
		"exact cannot hold with shard: strided":  func(c *steps.Config) { c.Train.Exact, c.Data = true, strided },
		"exact cannot hold with sync.parameters": func(c *steps.Config) { c.Train.Exact, c.Train.Sync.Parameters = true, hundred },
		"exact cannot hold with compressed":      func(c *steps.Config) { c.Train.Exact, c.Train.Sync.Compress = true, "float16" },
		"exact cannot hold scaled float16":       func(c *steps.Config) { c.Train.Exact, c.Train.Precision = true, "float16" },
		"needs a multiple of the 3 ranks":        func(c *steps.Config) { c.Data = strided },
		"the scores would depend on the ranks":   func(c *steps.Config) { c.Evaluations[0].Data = strided },
		`the name "../x" becomes a file's`:       func(c *steps.Config) { c.Evaluations[0].Name = "../x" },
		`did you mean "token_error_rate"?`:       func(c *steps.Config) { c.Evaluations[0].Metrics = []string{"token_eror_rate"} },
		`no device "tpu" is linked`:              func(c *steps.Config) { c.Device = "tpu" },
		`two hooks are called "checkpoint"`:      func(c *steps.Config) { c.Extensions = []steps.Extension{hook("checkpoint", hundred, nil)} },
		"which this data lacks":                  func(c *steps.Config) { c.Data = scoredConfig(t, scoreFields(""), 1, 1, costing(1, 1)).Data },
	} {
		config := tinytask.Config(t)
		change(&config)
		_, err := tryRun(t, config, 3)
		checkError(t, err, want)
	}
	_, err := graph.New([]graph.Node{{Name: "letters", Op: ops.Embed{From: "word", Dim: "4"}}}, strided.Fields(), nil)
	checkError(t, err, "the graph has no loss")
}
