package steps_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gopipe/gopipe/internal/tinytask"
	"github.com/gopipe/gopipe/steps"
)

func inBackground(h steps.BackgroundHook) steps.Extension {
	return steps.ExtensionFunc(func(_ context.Context, r *steps.Rank) error { return r.InBackground(h) })
}

func TestBackgroundWorkRunsBesideTrainingOnASnapshotInOrderAndBounded(t *testing.T) {
	config := stoppedAfter(tinytask.Config(t), 6)
	var reached atomic.Int64
	var snapshots []steps.Snapshot
	record, weights := weightsAt(after(2))
	config.Extensions = []steps.Extension{
		scripted(5, 6, 7), record,
		hook("reached", everyStep, func(_ context.Context, r *steps.Rank) error { reached.Add(int64(1 - r.Number())); return nil }),
		inBackground(steps.BackgroundHook{Name: "slow", When: everyStep, NeedsWeights: true, Run: func(ctx context.Context, s steps.Snapshot) error {
			for s.Step == 1 && reached.Load() < 3 && ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(30 * time.Millisecond)
			if ahead := int(reached.Load()) - s.Step; ahead > 2 {
				t.Errorf("training is %d snapshots ahead of step %d", ahead, s.Step)
			}
			snapshots = append(snapshots, s)
			return nil
		}}),
	}
	run(t, config, 2)
	var order, scores []float64
	for _, s := range snapshots {
		order, scores = append(order, float64(s.Step)), append(scores, s.Values["judge.score"].Latest)
	}
	checkClose(t, "steps", order, []float64{1, 2, 3, 4, 5, 6}, 0)
	checkClose(t, "values", scores, []float64{0, 5, 5, 6, 6, 7}, 0)
	if len(weights[0]) == 0 || !reflect.DeepEqual(snapshots[1].Weights, weights[0]) {
		t.Error("the snapshot of step 2 does not hold that step's weights")
	}
}

func TestFailedBackgroundWorkFailsTheRunAndIsDoneAgain(t *testing.T) {
	for _, failing := range []int{3, 5} {
		config := stoppedAfter(tinytask.Config(t), 5)
		config.Checkpoints.Every = everyStep
		var done []int
		fault := errors.New("the archive is gone")
		config.Extensions = []steps.Extension{inBackground(steps.BackgroundHook{
			Name: "upload", When: everyStep, State: &done,
			Run: func(_ context.Context, s steps.Snapshot) error {
				time.Sleep(10 * time.Millisecond)
				if s.Weights != nil {
					t.Error("weights were copied for a hook that does not need them")
				}
				if s.Step == failing && fault != nil {
					return fault
				}
				done = append(done, s.Step)
				return nil
			},
		})}
		_, err := tryRun(t, config, 2)
		checkError(t, err, "upload, in the background for step", "the archive is gone")
		if names := checkpoints(t, config); len(names) != failing {
			t.Errorf("after a failure at step %d there are the checkpoints %v", failing, names)
		}
		done, fault = nil, nil
		run(t, config, 2)
		if !slices.Equal(done, []int{1, 2, 3, 4, 5}) {
			t.Errorf("after a failure at step %d and a resume, the hook has done %v", failing, done)
		}
	}
}

func TestSlowBackgroundWorkMissesNoDeadline(t *testing.T) {
	config := stoppedAfter(tinytask.Config(t), 1)
	config.Train.Timeout = 500 * time.Millisecond
	path := filepath.Join(config.Output, "late")
	config.Extensions = []steps.Extension{inBackground(steps.BackgroundHook{Name: "slow", When: everyStep, Run: func(context.Context, steps.Snapshot) error {
		time.Sleep(3 * config.Train.Timeout)
		return os.WriteFile(path, nil, 0o666)
	}})}
	run(t, config, 2)
	_, err := os.Stat(path)
	check(t, err)
}

func TestAFailedRunTidiesUpAfterItsSlowBackgroundWork(t *testing.T) {
	config := tinytask.Config(t)
	config.Extensions = []steps.Extension{
		inBackground(steps.BackgroundHook{Name: "slow", When: after(1), Run: func(ctx context.Context, _ steps.Snapshot) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return nil
		}}),
		hook("crash", after(2), func(context.Context, *steps.Rank) error { return os.ErrInvalid }),
	}
	_, err := tryRun(t, config, 2)
	checkError(t, err, os.ErrInvalid.Error())
	if page := readOutput(t, config, "report.html"); !strings.Contains(page, "Failed: ") {
		t.Error("the report does not say that the run has failed")
	}
	config.Extensions = nil
	run(t, stoppedAfter(config, 1), 1)
}

// The state is written from where training keeps it, and the checkpoint is finished only steps later.
func TestACheckpointBehindSlowWorkHoldsItsOwnStep(t *testing.T) {
	stopped := stoppedAfter(tinytask.Config(t), 2)
	run(t, stopped, 2)

	config := stoppedAfter(fresh(t, stopped), 5)
	config.Checkpoints.When = steps.When{after(2)}
	trainedOn := make(chan struct{})
	config.Extensions = []steps.Extension{
		hook("trained on", after(4), func(_ context.Context, r *steps.Rank) error {
			if r.Number() == 0 {
				close(trainedOn)
			}
			return nil
		}),
		inBackground(steps.BackgroundHook{Name: "slow", When: after(1), Run: func(ctx context.Context, _ steps.Snapshot) error {
			select {
			case <-trainedOn:
			case <-ctx.Done():
			}
			return ctx.Err()
		}}),
	}
	run(t, config, 2)
	for _, name := range []string{"model", "optimizer"} {
		file := filepath.Join("checkpoints", "step-00000002", name+".safetensors")
		if readOutput(t, config, file) != readOutput(t, stopped, file) {
			t.Errorf("%s is not that of step 2", file)
		}
	}
}
