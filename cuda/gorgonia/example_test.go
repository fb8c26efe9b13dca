//go:build gorgonia

package gorgonia_test

import (
	"context"
	_ "embed"
	"fmt"
	"log"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/cuda/gorgonia"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

//go:embed testdata/square.ptx
var squarePTX string

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A kernel launched through cu runs between two of gopipe's, on gopipe's memory and on its own.
func Example() {
	gpu := must(cuda.Open(device.Options{}))
	stream := must(gpu.NewStream()).(*cuda.Stream)
	values := []float32{1, 2, 3}
	x := must(gpu.Alloc(device.Float32, len(values)))
	stream.Upload(x, device.Bytes(values))
	device.Launch(stream, kernel.Convert{Dst: x, Src: x, Scale: 2})

	var result device.Buffer
	gorgonia.Do(stream, func(shared cu.CUContext, queue cu.Stream) error {
		fmt.Println("context is current:", shared == must(cu.CurrentContext()))
		result = gorgonia.Buffer(device.Float32, must(cu.MemAlloc(int64(x.Size()))), x.Len())
		square, address := must(must(cu.LoadData(squarePTX)).Function("square")), gorgonia.Pointer(x)
		// cu reads 8 bytes of every argument, whatever its type.
		return square.Launch(1, 1, 1, x.Len(), 1, 1, 0, queue, []unsafe.Pointer{unsafe.Pointer(&address)})
	})

	device.Launch(stream, kernel.Convert{Dst: result, Src: x, Scale: 10})
	stream.Download(device.Bytes(values), result)
	err := stream.Sync(context.Background())
	fmt.Println(values, err)
	// Output:
	// context is current: true
	// [40 160 360] <nil>
}
