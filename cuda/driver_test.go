package cuda_test

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/testenv"
)

func cudaDriver() device.Driver {
	drivers := device.Drivers()
	return drivers[slices.IndexFunc(drivers, func(d device.Driver) bool { return d.Name == "cuda" })]
}

func expectUnavailable(t *testing.T, parts ...string) {
	t.Helper()
	n, err := cudaDriver().Count()
	expectLine(t, err, parts...)
	dev, err := cudaDriver().Open(device.Options{})
	expectLine(t, err, parts...)
	var report bytes.Buffer
	if failed := cudaDriver().Doctor(t.Context(), &report); n != 0 || dev != nil || failed != nil || !strings.Contains(report.String(), parts[0]) {
		t.Errorf("%d GPUs, the device %v, and the doctor says %q and %v", n, dev, &report, failed)
	}
}

func TestNoDriver(t *testing.T) {
	env := func() []string { return append(os.Environ(), "GOPIPE_LIBCUDA=/nowhere/libcuda.so.1") }
	if output, err := standin.Isolate(t, env, func(t *testing.T) {
		expectUnavailable(t, "cannot load the NVIDIA driver", "/nowhere/libcuda.so.1", "correct or unset GOPIPE_LIBCUDA")
	}); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestUnusableMachines(t *testing.T) {
	for _, c := range []struct {
		name, setting string
		want          []string
	}{
		{"not the driver", "GOPIPE_LIBCUDA=libm.so.6", []string{"libm.so.6 lacks cu", "install driver 525"}},
		{"old driver", "STANDIN_DRIVER=11080", []string{"supports CUDA 11.8, but gopipe needs 12.0", "install driver 525"}},
		{"no GPU", "STANDIN_GPUS=0", []string{"finds no GPU", "nvidia-smi"}},
		{"hidden GPUs", "CUDA_VISIBLE_DEVICES=", []string{`CUDA_VISIBLE_DEVICES="" leaves no GPU visible`, "unset"}},
		{"old GPU", "STANDIN_CAPABILITY=75", []string{"compute capability 7.5, but gopipe needs 8.0", "--device cpu"}},
		{"no cuBLAS", "GOPIPE_LIBCUBLAS=/nowhere/libcublas.so.12", []string{"cannot load cuBLAS", "GOPIPE_LIBCUBLAS"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			standin.Run(t, standin.Options{Env: []string{c.setting}}, func(t *testing.T) { expectUnavailable(t, c.want...) })
		})
	}
}

func TestLibrariesAreFoundInAPythonEnvironment(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		root := t.TempDir()
		link := exec.Command("sh", "-c", `mkdir -p "$1" && ln -s "$GOPIPE_LIBCUBLAS" "$1/libcublas.so.12"`, "-", root+"/lib/python3.12/site-packages/nvidia/cublas/lib")
		check(t, link.Run())
		t.Setenv("GOPIPE_LIBCUBLAS", "")
		t.Setenv("VIRTUAL_ENV", root)
		if n, err := cudaDriver().Count(); n != 1 || err != nil {
			t.Fatalf("%d GPUs, %v", n, err)
		}
	})
}

func TestEachRankGetsItsGPU(t *testing.T) {
	for _, c := range []struct {
		name, visible string
		options       device.Options
		want          string
	}{
		{"by local rank", "0,1,2,3", device.Options{LocalRank: 2, LocalRanks: 3, ProcessRanks: 1}, "cuda:2 (stand-in 2, 1.0 GiB)"},
		{"among the visible", "3,1", device.Options{LocalRank: 1, LocalRanks: 2, ProcessRanks: 2, TF32: true}, "cuda:1 (stand-in 1, 1.0 GiB, TF32)"},
		{"one to a process", "3", device.Options{LocalRank: 2, LocalRanks: 4, ProcessRanks: 1}, "cuda:0 (stand-in 3, 1.0 GiB)"},
		{"two to a process", "2,3", device.Options{LocalRank: 3, LocalRanks: 4, ProcessRanks: 2}, "cuda:1 (stand-in 3, 1.0 GiB)"},
		{"too many ranks", "0,1", device.Options{LocalRanks: 3, ProcessRanks: 1}, "3 ranks on this host, but only 2 GPUs are visible: start fewer ranks"},
		{"too many in one process", "0", device.Options{LocalRanks: 2, ProcessRanks: 2}, "2 ranks on this host, but only 1 GPU is visible: start fewer ranks"},
	} {
		t.Run(c.name, func(t *testing.T) {
			standin.Run(t, standin.Options{GPUs: 4, Env: []string{"STANDIN_NUMBERED_NAMES=1", "CUDA_VISIBLE_DEVICES=" + c.visible}}, func(t *testing.T) {
				dev, err := cuda.Open(c.options)
				if err != nil {
					expectLine(t, err, c.want)
				} else if dev.Name() != c.want {
					t.Errorf("got %s, want %s", dev.Name(), c.want)
				}
			})
		})
	}
}

func TestDoctorComparesOnTheOldestDriver(t *testing.T) {
	standin.Run(t, standin.Options{Env: []string{"STANDIN_DRIVER=12000", "STANDIN_NCCL=21403"}}, func(t *testing.T) {
		var report bytes.Buffer
		check(t, cudaDriver().Doctor(t.Context(), &report))
		for _, want := range []string{"driver for CUDA 12.0", "is NCCL 2.14.3, but gopipe needs 2.18.0", "every kernel agrees with the CPU's"} {
			if !strings.Contains(report.String(), want) {
				t.Errorf("%q is not in:\n%s", want, &report)
			}
		}
	})
}

func TestDoctorReportsAGPUThatComputesWrongly(t *testing.T) {
	standin.Run(t, standin.Options{Env: []string{"STANDIN_GEMM_ERROR_PPM=200"}}, func(t *testing.T) {
		var report bytes.Buffer
		err := cudaDriver().Doctor(t.Context(), &report)
		if err == nil || !strings.Contains(err.Error(), "linear [7 13 5], float32: Y: element") || !strings.Contains(report.String(), "FAILED") {
			t.Errorf("%v\n%s", err, &report)
		}
	})
}

func TestNoStandInIsShipped(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./cmd/...", "./cuda")
	list.Dir = testenv.Root(t)
	output, err := list.Output()
	if err != nil || !strings.Contains(string(output), "gopipe/cuda/internal/nvidia") || strings.Contains(string(output), "standin") {
		t.Errorf("%v\n%s", err, output)
	}
}
