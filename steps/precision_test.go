package steps_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/internal/tinytask"
)

func TestBFloat16OnTheCPU(t *testing.T) {
	config := stoppedAfter(tinytask.Config(t), 12)
	config.Train.Exact = true
	run(t, config, 1)
	float32Losses := column(t, config, "train", "loss")

	config = fresh(t, config)
	config.Train.Precision = "bfloat16"
	run(t, config, 1)
	want, losses := tinytask.Model(t, config.Output), column(t, config, "train", "loss")
	checkClose(t, "bfloat16 against float32", losses, float32Losses, 0.01)
	if slices.Equal(losses, float32Losses) {
		t.Error("nothing was rounded")
	}
	log, err := os.ReadFile(filepath.Join(config.Output, "log.txt"))
	check(t, err)
	if !strings.Contains(string(log), "bfloat16 emulated") && !strings.Contains(string(log), "-BF16") {
		t.Errorf("the log does not say how bfloat16 is computed:\n%s", log)
	}

	config = fresh(t, config)
	run(t, stoppedAfter(config, 5), 3)
	config.Threads = 2
	run(t, config, 2)
	if !bytes.Equal(tinytask.Model(t, config.Output), want) {
		t.Error("the weights change with the ranks, the threads or a resume")
	}
}
