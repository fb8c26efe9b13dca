//go:build !gorgonia

package gorgonia

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda/internal/kernels"
	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/internal/testenv"
)

func TestTheExampleBuildsAndRunsOnTheStandIn(t *testing.T) {
	source, err := os.ReadFile("testdata/square.cu")
	if err != nil {
		t.Fatal(err)
	}
	compat, err := filepath.Abs("compat")
	if err != nil {
		t.Fatal(err)
	}
	for variable, firstHeaders := range map[string]string{"GOPIPE_CUDA_12": "", "GOPIPE_CUDA_13": "-I" + compat} {
		t.Run(variable, func(t *testing.T) {
			headers, binary := kernels.Headers(testenv.Require(t, variable)), filepath.Join(t.TempDir(), "example")
			t.Parallel()
			build := exec.Command("go", "test", "-c", "-vet=off", "-tags=gorgonia,netgo,osusergo", "-ldflags=-w", "-o", binary)
			// The stand-in lacks most of the driver's functions, so they must be bound on first use.
			build.Env = append(os.Environ(), "CGO_ENABLED=1", "CGO_CFLAGS=-w "+firstHeaders+" -I"+headers,
				"CGO_LDFLAGS=-L"+filepath.Join(headers, "../lib/stubs")+" -Wl,-z,lazy")
			if output, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			run := exec.Command(binary, "-test.v")
			run.Env = standin.Env(t, standin.Options{Modules: []standin.Module{{Name: "square.cu", Source: string(source)}}})
			if output, err := run.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: Example") {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}
