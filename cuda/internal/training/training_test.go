package training

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda/internal/standin"
)

const (
	onCPU = "--device cpu --ranks 1 "
	onGPU = "--device cuda --ranks 1 "
	onTwo = "--device cuda --ranks 2 "
)

// A rank has three streams: for computing, for uploads and for collectives. A missing wait between two
// shows when the one that should wait is eager.
func TestTrainingMatchesTheCPU(t *testing.T) {
	for name, options := range map[string]standin.Options{
		"one rank":                     {},
		"one rank, sanitized":          {Sanitized: true, Eager: 2},
		"one rank, reversed":           {Reversed: true, Eager: 1},
		"two ranks":                    {GPUs: 2},
		"two ranks, sanitized":         {GPUs: 2, Sanitized: true, Eager: 1},
		"two ranks, reversed":          {GPUs: 2, Reversed: true, Eager: 2},
		"two ranks, eager collectives": {GPUs: 2, Eager: 3},
	} {
		t.Run(name, func(t *testing.T) {
			p, flags := newProject(t, options), fmt.Sprint("--device cuda --ranks ", cmp.Or(options.GPUs, 1))
			expectTensors(t, "gradients", p.run("gpu-step", flags+" --stop-after 1").gradients(), p.run("cpu-step", onCPU+"--stop-after 1").gradients(), 1e-5)
			expectSameRun(t, p.run("gpu", flags), p.run("cpu", onCPU))
		})
	}
}

func TestTwoProcessesThatSeeOneGPUEach(t *testing.T) {
	p := newProject(t, standin.Options{GPUs: 2})
	printed, errs := p.inTwoProcesses("gpu", "--device cuda", [2]int{0, 1})
	if errs != [2]error{} {
		t.Fatalf("%v\n%s", errs, printed)
	}
	expectSameRun(t, p.read("gpu", printed[0]), p.run("cpu", onCPU))
}

func TestOtherWaysToSynchronise(t *testing.T) {
	for _, set := range []string{"train.exact=true", "train.sync.parameters=1step", "train.sync.compress=bfloat16", "train.batches_per_step=1"} {
		for eager := range 4 {
			t.Run(fmt.Sprint(set, " ", eager), func(t *testing.T) {
				p, flags := newProject(t, standin.Options{GPUs: 2, Eager: eager}), "--stop-after 3 --set "+set
				tolerance := 1e-5
				if strings.Contains(set, "bfloat16") {
					tolerance = 1e-3
				}
				expectLosses(t, p.run("gpu", onTwo+flags).records["train"], p.run("cpu", "--device cpu --ranks 2 "+flags).records["train"], tolerance)
			})
		}
	}
}

func TestExactTrainingHasTheSameBitsOnOneAndTwoGPUs(t *testing.T) {
	p := newProject(t, standin.Options{GPUs: 2})
	expectTensors(t, "weights", p.run("two", onTwo+"--set train.exact=true").weights, p.run("one", onGPU+"--set train.exact=true").weights, 0)
}

func TestMixedPrecisionStaysNearFloat32(t *testing.T) {
	for precision, rounding := range map[string]float64{"bfloat16": 1.0 / (1 << 8), "float16": 1.0 / (1 << 11)} {
		t.Run(precision, func(t *testing.T) {
			p, flags := newProject(t, standin.Options{GPUs: 2, Sanitized: true}), onTwo+"--set train.precision="+precision
			// A smooth activation, since rounding that moves an input across ReLU's corner changes its whole gradient.
			const smooth = " --set graph.encoder.activation=gelu --set graph.decoder.activation=gelu"
			expectTensors(t, "gradients", p.run("gpu-step", flags+smooth+" --stop-after 1").gradients(),
				p.run("cpu-step", onCPU+smooth+" --stop-after 1").gradients(), 8*rounding)
			got, want := p.run("gpu", flags+smooth), p.run("cpu", onCPU+smooth)
			expectLosses(t, got.records["train"], want.records["train"], rounding)
			expectLosses(t, got.records["eval"], want.records["eval"], rounding)
		})
	}
}

// With this weight on the loss, its gradient overflows until the scale has been halved a few times.
// Rank 1 has no batch, and learns of an overflow only through the sum.
func TestFloat16OverflowSkipsOnAllRanksAndTheScaleIsCheckpointed(t *testing.T) {
	p := newProject(t, standin.Options{GPUs: 2})
	const flags = "--set train.precision=float16 --set graph.loss.weight=200 --set train.batches_per_step=1 --set train.epochs=1 --set evaluate.dev.every=1epoch "
	alone := p.run("one", onGPU+flags)
	steps := alone.records["train"]
	if last := steps[len(steps)-1]; !steps[0].Skipped || !steps[1].Skipped || steps[1].LossScale != 1<<14 || last.Skipped {
		t.Fatalf("want overflows at first and none at last, got %+v", steps)
	}
	first, stopped := p.run("first", onTwo+flags+"--stop-after 1"), p.run("two", onTwo+flags+"--stop-after 2")
	expectTensors(t, "weights after skipped steps", stopped.weights, first.weights, 0)
	resumed := p.run("two", onTwo+flags)
	expectTensors(t, "weights", resumed.weights, alone.weights, 0)
	// Both ranks evaluate, each with its own weights.
	expectLosses(t, resumed.records["eval"], alone.records["eval"], 1e-6)
	for i, step := range resumed.records["train"] {
		if step.LossScale != steps[i].LossScale || step.Skipped != steps[i].Skipped {
			t.Errorf("resumed: %+v, uninterrupted: %+v", step, steps[i])
		}
	}
}

func TestACheckpointMovesBetweenCPUAndGPU(t *testing.T) {
	p := newProject(t, standin.Options{GPUs: 2})
	p.run("moved", onCPU+"--stop-after 2")
	p.run("moved", onTwo+"--stop-after 4")
	moved := p.run("moved", onCPU)
	if !strings.Contains(moved.printed, "resuming from moved/checkpoints/step-00000004") {
		t.Errorf("the run did not resume:\n%s", moved.printed)
	}
	expectSameRun(t, moved, p.run("cpu", onCPU))
}

func TestAutoSaysWhatItChose(t *testing.T) {
	p := newProject(t, standin.Options{GPUs: 2})
	chosen := p.run("gpu", "--set train.epochs=1")
	if memory := chosen.records["epoch"][0].ByRank; !strings.Contains(chosen.printed, "auto chose cuda: 2 found") || len(memory) != 2 || memory[1].DeviceMemory < 32<<20 {
		t.Errorf("%+v\n%s", memory, chosen.printed)
	}
	fallen := p.with("GOPIPE_LIBCUBLAS=/nowhere/libcublas.so.12").run("cpu", "--stop-after 1")
	if !strings.Contains(fallen.printed, "auto chose cpu: cannot load cuBLAS") {
		t.Error(fallen.printed)
	}
}

func expectLastLine(t *testing.T, printed string, err error, parts ...string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(printed), "\n")
	for _, part := range parts {
		if err == nil || err.Error() != "exit status 1" || !strings.Contains(lines[len(lines)-1], part) {
			t.Errorf("want status 1 and a last line with %q, got %v:\n%s", part, err, printed)
		}
	}
}

func TestFailuresAreOneLineWithTheFix(t *testing.T) {
	for name, c := range map[string]struct {
		setting, flags string
		want           []string
	}{
		"no driver":      {"GOPIPE_LIBCUDA=/nowhere/libcuda.so.1", onGPU, []string{"cannot load the NVIDIA driver", "GOPIPE_LIBCUDA"}},
		"old driver":     {"STANDIN_DRIVER=11040", onGPU, []string{"CUDA 11.4", "install driver 525"}},
		"no cuBLAS":      {"GOPIPE_LIBCUBLAS=/nowhere/libcublas.so.12", onGPU, []string{"cannot load cuBLAS", "GOPIPE_LIBCUBLAS"}},
		"no NCCL":        {"GOPIPE_LIBNCCL=/nowhere/libnccl.so.2", onTwo, []string{"cannot load NCCL", "GOPIPE_LIBNCCL"}},
		"too many ranks": {"STANDIN_GPUS=1", onTwo, []string{"2 ranks on this host, but only 1 GPU is visible", "start fewer ranks"}},
		"network":        {"STANDIN_NETWORK_FAILS_AT=3", onTwo, []string{"rank 1", "remote process exited", "NCCL_DEBUG"}},
		"stuck GPU":      {"STANDIN_COLLECTIVES_HANG=1", onTwo + "--set train.timeout=3s", []string{"every rank began it, but it has not ended"}},
		"out of memory": {fmt.Sprint("STANDIN_MEMORY=", 36<<20), onTwo + "--set data.train.batch.max_tokens=400 --set graph.encoder.hidden=4096",
			[]string{"is out of memory: wanted ", "lower data.train.batch.max_tokens"}},
	} {
		t.Run(name, func(t *testing.T) {
			printed, err := newProject(t, standin.Options{GPUs: 2}).with(c.setting).try("run", c.flags)
			expectLastLine(t, printed, err, c.want...)
		})
	}
}

func TestTwoProcessesOnOneGPUAreRefused(t *testing.T) {
	printed, errs := newProject(t, standin.Options{GPUs: 2}).inTwoProcesses("gpu", "--device cuda", [2]int{1, 1})
	for rank := range printed {
		expectLastLine(t, printed[rank], errs[rank], "ranks 0 and 1 are on the same GPU")
	}
}

// The stand-in runs nothing until the host insists, so a wait inside a step would make that step's
// kernels run before its last one is queued.
func TestAStepNeitherWaitsNorAllocates(t *testing.T) {
	p := newProject(t, standin.Options{})
	trace := filepath.Join(p.dir, "trace")
	const steps = 12
	// Equal words make all batches alike, so that the first steps allocate all that is needed.
	p.write("train.tsv", "word\tphones\n"+strings.Repeat("abba\tAE B AH\n", 1000))
	p.write("dev.tsv", "word\tphones\nabba\tAE B AH\n")
	p.with("STANDIN_TRACE="+trace).run("gpu", onGPU+fmt.Sprint("--stop-after ", steps))

	var queued, ran, updates, queuedBeforeStep int
	for line := range strings.Lines(string(must(os.ReadFile(trace)))) {
		switch verb, what, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case verb == "queue" && what != "gemm":
			queued++
			if what != "adamw" {
				break
			}
			if updates++; updates > 1 && ran > queuedBeforeStep {
				t.Errorf("%d kernels of step %d ran before it was queued in full", ran-queuedBeforeStep, updates)
			}
			queuedBeforeStep = queued
		case verb == "run":
			ran++
		case (verb == "allocate" || verb == "synchronize") && updates > 0 && updates < steps:
			t.Errorf("after step %d: %s", updates, line)
		}
	}
	if updates != steps || ran != queued {
		t.Errorf("%d updates; %d kernels queued and %d run", updates, queued, ran)
	}
}
