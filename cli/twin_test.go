package cli_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

func TestPyTorchGetsTheSameDevLossFromACheckpoint(t *testing.T) {
	python, dir := testenv.Python(t), filepath.Join(t.TempDir(), "g2p")
	for _, command := range [][]string{
		{"gopipe", "init", "g2p", dir},
		{"gopipe", "run", filepath.Join(dir, "pipeline.yaml"), "--stop-after", "20", "--set", "cache=off", "--set", "evaluate.dev={every: 20 steps}"},
		{python, filepath.Join(testenv.Root(t), "benchmarks", "g2p", "twin.py"), dir},
	} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, output)
		}
	}
}
