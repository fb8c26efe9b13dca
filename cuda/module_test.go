package cuda_test

import (
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

var withSquare = standin.Options{Modules: []standin.Module{{Name: "square.cu", Source: squareSource}}}

func TestTheExampleRuns(t *testing.T) {
	if output, err := standin.Try(t, withSquare, func(*testing.T) { ExampleRegister() }); err != nil || !strings.Contains(output, "[1 4 9]\n") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestAKernelFromPTX(t *testing.T) {
	standin.Run(t, withSquare, func(t *testing.T) {
		text := must(nvidia.Compile("square.cu", squareSource, "--gpu-architecture=compute_80"))
		dev, stream := open(t, 0)
		b := upload(dev, stream, 3, 4)
		stream.Run(cuda.PTX("square.ptx", text).Function("square"), cuda.Cover(2), cuda.Pointer(b), cuda.Int32(2))
		expect(t, stream, b, 9, 16)
	})
}

func TestBadLaunchesSayWhatIsWrong(t *testing.T) {
	standin.Run(t, withSquare, func(t *testing.T) {
		dev, _ := open(t, 0)
		module := cuda.Source("square.cu", squareSource)
		square, x, one := module.Function("square"), cuda.Pointer(must(dev.Alloc(device.Float32, 1))), cuda.Cover(1)
		for want, launch := range map[string]func(s *cuda.Stream){
			"launching square of square.cu: it takes 2 arguments, not 1":  func(s *cuda.Stream) { s.Run(square, one, x) },
			"argument 2 is a 32-bit float, but the kernel's PTX has u32":  func(s *cuda.Stream) { s.Run(square, one, x, cuda.Float32(1)) },
			"argument 2 is a 64-bit integer or pointer, but the kernel's": func(s *cuda.Stream) { s.Run(square, one, x, cuda.Int64(1)) },
			"argument 2 does not fit in 32 bits":                          func(s *cuda.Stream) { s.Run(square, one, x, cuda.Int32(1<<31)) },
			"[1 70000 0] blocks of [1 0 0] threads: CUDA allows": func(s *cuda.Stream) {
				s.Run(square, cuda.Grid{Blocks: [3]int{1, 70000}, Threads: [3]int{1}}, x, cuda.Int32(1))
			},
			`square.cu has no extern "C" kernel "sqare": did you mean "squa`: func(s *cuda.Stream) { s.Run(module.Function("sqare"), one) },
			"no .version":  func(s *cuda.Stream) { s.Run(cuda.PTX("bad.ptx", ".entry k()").Function("k"), one) },
			"update the d": func(s *cuda.Stream) { s.Run(cuda.PTX("new.ptx", ".version 99.0\n.entry k()").Function("k"), one) },
			"argument 1 is a buffer of another device": func(s *cuda.Stream) {
				s.Run(square, one, cuda.Pointer(device.HostBuffer(device.Float32, []float32{1})), cuda.Int32(1))
			},
		} {
			stream := must(dev.NewStream()).(*cuda.Stream)
			launch(stream)
			expectLine(t, stream.Sync(t.Context()), want)
		}
		stream := must(dev.NewStream()).(*cuda.Stream)
		stream.Run(cuda.Source("typo.cu", "\n__global__ void k() { y = 1; }").Function("k"), one)
		if err := stream.Err(); err == nil || !strings.Contains(err.Error(), `typo.cu(2): error: identifier "y" is undefined`) {
			t.Errorf("got %v", err)
		}
	})
}

func TestSourceWithoutNVRTC(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		t.Setenv("GOPIPE_LIBNVRTC", "/nowhere/libnvrtc.so.12")
		_, stream := open(t, 0)
		stream.Run(cuda.Source("square.cu", squareSource).Function("square"), cuda.Cover(1))
		expectLine(t, stream.Err(), "cannot load NVRTC", "GOPIPE_LIBNVRTC")
	})
}

func TestANameIsRegisteredOnce(t *testing.T) {
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, "zero[uint8] is registered twice") {
			t.Errorf("got %q", message)
		}
	}()
	cuda.Register(kernel.Zero{}.Kernel(), func(*cuda.Stream, kernel.Zero) {})
}
