package cuda_test

import (
	"os"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// Each test here plants one bug, to show that the stand-in catches its kind, and runs the same code without it.

func expectCaught(t *testing.T, options standin.Options, want string, body func(t *testing.T, planted bool)) {
	t.Run("sound", func(t *testing.T) { standin.Run(t, options, func(t *testing.T) { body(t, false) }) })
	t.Run("planted", func(t *testing.T) {
		if output, err := standin.Try(t, options, func(t *testing.T) { body(t, true) }); err == nil || !strings.Contains(output, want) {
			t.Errorf("want a failure with %q, got %v:\n%s", want, err, output)
		}
	})
}

func TestPlantedKernelBugs(t *testing.T) {
	module := standin.Module{Name: "planted.cu", Source: string(must(os.ReadFile("testdata/planted.cu")))}
	for i, c := range []struct {
		name    string
		options standin.Options
		want    string
	}{
		{"write out of bounds", standin.Options{Sanitized: true}, "heap-buffer-overflow"},
		{"shared memory overflow", standin.Options{Sanitized: true}, "global-buffer-overflow"},
		{"misaligned vector", standin.Options{Sanitized: true}, "misaligned address"},
		{"divergent barrier", standin.Options{}, "divergent barrier"},
		{"divergent shuffle", standin.Options{}, "not all 32 lanes"},
		{"missing barrier", standin.Options{Reversed: true}, "NaN"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.options.Sanitized && standin.RaceDetector() {
				t.Skip("ASan cannot share a process with the race detector")
			}
			c.options.Modules = []standin.Module{module}
			expectCaught(t, c.options, c.want, func(t *testing.T, planted bool) {
				bug := 0
				if planted {
					bug = i + 1
				}
				dev, stream := open(t, 0)
				values, want := make([]float32, 64), make([]float32, 64)
				for j := range values {
					values[j], want[j] = float32(j+1), float32(max(j, 1))
				}
				b := upload(dev, stream, values...)
				stream.Run(cuda.Source(module.Name, module.Source).Function("shift"), cuda.Grid{Blocks: [3]int{1}, Threads: [3]int{64}}, cuda.Pointer(b), cuda.Int32(bug))
				expect(t, stream, b, want...)
			})
		})
	}
}

func TestPlantedMissingStreamWait(t *testing.T) {
	expectCaught(t, standin.Options{}, "got [NaN]", func(t *testing.T, planted bool) {
		dev, compute := open(t, 0)
		copies, uploaded := must(dev.NewStream()), must(dev.NewEvent())
		b := upload(dev, copies, 1)
		copies.Record(uploaded)
		if !planted {
			compute.After(uploaded)
		}
		double(compute, b)
		expect(t, compute, b, 2)
	})
}

func TestPlantedEarlyOverwrite(t *testing.T) {
	expectCaught(t, standin.Options{Eager: 2}, "got [7]", func(t *testing.T, planted bool) {
		dev, compute := open(t, 0)
		copies, read := must(dev.NewStream()), must(dev.NewEvent())
		batch, result := upload(dev, copies, 1), must(dev.Alloc(device.Float32, 1))
		check(t, copies.Sync(t.Context()))
		device.Launch(compute, kernel.Copy{Dst: result, Src: batch})
		compute.Record(read)
		if !planted {
			copies.After(read)
		}
		copies.Upload(batch, device.Bytes([]float32{7}))
		expect(t, compute, result, 1)
	})
}

func TestPlantedCallFromTheWrongThread(t *testing.T) {
	expectCaught(t, standin.Options{}, "this thread has no context", func(t *testing.T, planted bool) {
		dev, stream := open(t, 0)
		b := upload(dev, stream, 1)
		stream.Native(func(handles cuda.Handles) error {
			result := make(chan error, 1)
			zero := func() { result <- nvidia.Stream(handles.Stream).Zero(b.Address(), b.Size()) }
			if planted {
				go zero()
			} else {
				zero()
			}
			return <-result
		})
		expect(t, stream, b, 0)
	})
}
