package cli_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/gopipe/gopipe/internal/tinytask"
)

// shrunkenExample writes the g2p example, and returns a function that makes the command for a short run of it.
func shrunkenExample(t *testing.T) func(output string) *exec.Cmd {
	dir := filepath.Join(t.TempDir(), "g2p")
	if output, err := exec.Command("gopipe", "init", "g2p", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	args := []string{"run", filepath.Join(dir, "pipeline.yaml"), "--ranks", "2", "--threads", "1"}
	for _, set := range []string{
		"data.train.source=dev.arrow", "data.train.batch.max_tokens=200", "data.dev.partition_epoch=50", "cache=off",
		"graph.letters.dim=16", "graph.history.dim=16", "graph.encoder.hidden=32", "graph.decoder.hidden=32",
		"log.every=1 step", "checkpoint={every: 1 step, keep: 2}",
	} {
		args = append(args, "--set", set)
	}
	return func(output string) *exec.Cmd { return exec.Command("gopipe", append(args, "--output", output)...) }
}

func TestARunThatIsKilledAgainAndAgainEndsAsAnUninterruptedOne(t *testing.T) {
	command, whole, killed := shrunkenExample(t), t.TempDir(), t.TempDir()
	finish := func(output string) {
		if text, err := command(output).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
	}
	finish(whole)
	newest := func() string {
		name, _ := os.Readlink(filepath.Join(killed, "checkpoints", "last"))
		return name
	}
	// With a checkpoint at every step, many of the kills fall within the writing or pruning of one.
	rng, kills := rand.New(rand.NewPCG(1, 2)), 0
	for range 12 {
		process, before, exited := command(killed), newest(), make(chan error, 1)
		if err := process.Start(); err != nil {
			t.Fatal(err)
		}
		go func() { exited <- process.Wait() }()
		for newest() == before && len(exited) == 0 {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(rng.IntN(15_000)) * time.Microsecond)
		_ = process.Process.Kill()
		if err := <-exited; process.ProcessState.ExitCode() > 0 {
			t.Fatalf("after %d kills the run fails: %v", kills, err)
		} else if err != nil {
			kills++
		}
	}
	finish(killed)
	if kills == 0 || !bytes.Equal(tinytask.Model(t, killed), tinytask.Model(t, whole)) {
		t.Errorf("after %d kills, model.safetensors differs from the uninterrupted run's", kills)
	}
	for _, kind := range []string{"train", "eval"} {
		if got, want := tinytask.Records(t, killed, kind), tinytask.Records(t, whole, kind); !reflect.DeepEqual(got, want) {
			t.Errorf("the %s lines of metrics.jsonl are\n%v\nwant\n%v", kind, got, want)
		}
	}
}
