package cuda_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/device"
)

// Square is a kernel's arguments, as those of package kernel are.
type Square struct{ X device.Buffer }

func (k Square) Kernel() device.Kernel { return device.Kernel{Name: "square", Type: k.X.Type()} }

const squareSource = `
extern "C" __global__ void square(float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= x[i];
}`

// This prints [1 4 9] on a machine with a GPU.
func ExampleRegister() {
	square := cuda.Source("square.cu", squareSource).Function("square")
	cuda.Register(device.Kernel{Name: "square", Type: device.Float32}, func(s *cuda.Stream, k Square) {
		s.Run(square, cuda.Cover(k.X.Len()), cuda.Pointer(k.X), cuda.Int32(k.X.Len()))
	})

	gpu, err := cuda.Open(device.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer gpu.Close()
	stream, err := gpu.NewStream()
	if err != nil {
		log.Panic(err)
	}
	values := []float32{1, 2, 3}
	x := device.NewPool(gpu, stream).Get(device.Float32, len(values))
	stream.Upload(x, device.Bytes(values))
	device.Launch(stream, Square{X: x})
	stream.Download(device.Bytes(values), x)
	if err := stream.Sync(context.Background()); err != nil {
		log.Panic(err)
	}
	fmt.Println(values)
}
