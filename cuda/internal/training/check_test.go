package training

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/internal/testenv"
)

// rehearse returns the script's output and exit status. A script that only starts the program plays compute-sanitizer.
func (p project) rehearse() (string, int) {
	p.write("compute-sanitizer", "#!/bin/sh\n[ \"$1 $3 $4 $6\" = '--tool --error-exitcode 1 doctor' ] && \"$5\" --version\n")
	if err := os.Chmod(filepath.Join(p.dir, "compute-sanitizer"), 0o755); err != nil {
		p.Fatal(err)
	}
	script := exec.CommandContext(p.Context(), filepath.Join(testenv.Root(p), "benchmarks/gpu/check.sh"), "--rehearse")
	script.Env = p.with("GOPIPE="+must(os.Executable()), "PATH="+p.dir+":"+os.Getenv("PATH")).env
	output, _ := script.CombinedOutput()
	return string(output), script.ProcessState.ExitCode()
}

func TestTheGPUCheckPassesOnTheStandIn(t *testing.T) {
	testenv.Python(t)
	if output, status := newProject(t, standin.Options{GPUs: 2}).rehearse(); status != 0 || strings.Count(output, "\nPASS ") != 11 {
		t.Errorf("status %d:\n%s", status, output)
	}
}

func TestTheGPUCheckFailsWithoutAGPU(t *testing.T) {
	output, status := newProject(t, standin.Options{}).with("STANDIN_GPUS=0").rehearse()
	if status != 1 || !strings.Contains(output, "FAIL  kernels against the CPU: cuda: not available") {
		t.Errorf("status %d:\n%s", status, output)
	}
}
