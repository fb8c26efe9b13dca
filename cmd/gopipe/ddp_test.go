package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gopipe/gopipe/internal/testenv"
)

type ddpStep struct {
	tokens int
	loss   float64
}

func TestTorchExampleIsTheSameOnUnevenRanks(t *testing.T) {
	python := testenv.Python(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "gopipe", "init", "g2p", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	// 2,000 words make 16 batches. Rank 0 of 2 gets two in each step of three, and rank 1 none in the last.
	args := []string{
		filepath.Join(testenv.Root(t), "examples", "torch_ddp", "train.py"), filepath.Join(dir, "pipeline.yaml"),
		"--set=data.train.source=dev.arrow", "--set=data.train.order=random",
		"--set=data.train.batch={max_seqs: 125}", "--set=train.batches_per_step=3",
	}
	one, two := runTorch(t, python, args, 1), runTorch(t, python, args, 2)
	if len(one) != 6 || len(two) != 6 {
		t.Fatalf("%d and %d steps, want 6", len(one), len(two))
	}
	tokens := 0
	for i := range one {
		if one[i].tokens != two[i].tokens || !(math.Abs(one[i].loss-two[i].loss) < 1e-4) {
			t.Errorf("step %d: %+v on one rank, %+v on two", i+1, one[i], two[i])
		}
		tokens += two[i].tokens
	}
	if want := 12540; tokens != want {
		t.Errorf("trained on %d tokens, but the words have %d phones", tokens, want)
	}
	if one[5].loss > one[0].loss-0.3 {
		t.Errorf("the loss only went from %v to %v", one[0].loss, one[5].loss)
	}
}

// runTorch runs a process a rank. They meet through a file, so that nothing listens beyond loopback.
func runTorch(t *testing.T, python string, args []string, ranks int) []ddpStep {
	t.Helper()
	loopback := "lo"
	if runtime.GOOS == "darwin" {
		loopback = "lo0"
	}
	env := append(os.Environ(), fmt.Sprint("WORLD_SIZE=", ranks), "OMP_NUM_THREADS=1",
		"GLOO_SOCKET_IFNAME="+loopback, "INIT_METHOD=file://"+filepath.Join(t.TempDir(), "store"))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	outputs := make([]strings.Builder, ranks)
	for rank := range ranks {
		group.Go(func() error {
			var stderr strings.Builder
			process := exec.CommandContext(ctx, python, args...)
			process.Env = slices.Concat(env, []string{fmt.Sprint("RANK=", rank)})
			process.Stdout, process.Stderr = &outputs[rank], &stderr
			if err := process.Run(); err != nil {
				return fmt.Errorf("rank %d: %w\n%s", rank, err, &stderr)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	var steps []ddpStep
	for line := range strings.Lines(outputs[0].String()) {
		var step ddpStep
		if _, err := fmt.Sscanf(line, "step %d tokens %d loss %f", new(int), &step.tokens, &step.loss); err == nil {
			steps = append(steps, step)
		}
	}
	return steps
}
