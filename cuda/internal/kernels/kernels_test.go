package kernels

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda/internal/ptx"
	"github.com/gopipe/gopipe/internal/testenv"
)

func TestEmbeddedPTXIsCurrent(t *testing.T) {
	toolkit := testenv.Require(t, "GOPIPE_CUDA_12")
	t.Setenv("GOPIPE_LIBNVRTC", filepath.Join(toolkit, "lib/libnvrtc.so.12"))
	for _, dtype := range Types {
		fresh, err := Compile(dtype, ".", toolkit)
		if err != nil {
			t.Fatal(err)
		}
		if embedded, err := Generated(dtype); err != nil || embedded != fresh {
			t.Errorf("%v.ptx is not what NVRTC makes of the sources (%v): run go generate", dtype, err)
		}
	}
}

func TestPTXAsksForNoMoreThanTheOldestDriver(t *testing.T) {
	for _, dtype := range Types {
		if text, err := PTX(dtype); err != nil || !strings.Contains(text, "\n.version 8.0\n.target sm_80\n") {
			t.Errorf("%v: not PTX 8.0 for sm_80 (%v)", dtype, err)
		}
	}
}

var frameReport = regexp.MustCompile(`(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads`)

func TestPTXAssemblesWithoutSpills(t *testing.T) {
	for _, c := range []struct{ toolkit, architecture string }{
		{"GOPIPE_CUDA_12", "sm_80"}, {"GOPIPE_CUDA_12", "sm_90"}, {"GOPIPE_CUDA_12", "sm_100"},
		{"GOPIPE_CUDA_13", "sm_120"}, {"GOPIPE_CUDA_OLDEST", "sm_80"},
	} {
		for _, dtype := range Types {
			t.Run(c.toolkit+" "+c.architecture+" "+dtype.String(), func(t *testing.T) {
				assembler := filepath.Join(testenv.Require(t, c.toolkit), "bin/ptxas")
				t.Parallel()
				text, err := PTX(dtype)
				if err != nil {
					t.Fatal(err)
				}
				file := filepath.Join(t.TempDir(), "kernels.ptx")
				if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
					t.Fatal(err)
				}
				output, err := exec.Command(assembler, "-v", "-arch="+c.architecture, file, "-o", file+".cubin").CombinedOutput()
				reports := frameReport.FindAllStringSubmatch(string(output), -1)
				if err != nil || len(reports) == 0 || len(reports) < len(ptx.Entries(text)) {
					t.Fatalf("%v\n%s", err, output)
				}
				for _, report := range reports {
					if report[1] != "0" || report[2] != "0" || report[3] != "0" {
						t.Fatalf("a kernel uses local memory:\n%s", output)
					}
				}
			})
		}
	}
}
