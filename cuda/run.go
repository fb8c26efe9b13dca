package cuda

import (
	"fmt"
	"math"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/device"
)

// Arg is one argument of a kernel.
type Arg struct {
	value uint64
	bits  uint8
	float bool
	// fault says why the value cannot be passed.
	fault string
}

// Pointer passes the address of a buffer's first element, or null for none.
func Pointer(b device.Buffer) Arg {
	if b.OnHost() && b.Len() > 0 {
		return Arg{fault: "is a buffer of another device"}
	}
	return Arg{value: b.Address(), bits: 64}
}

// Int32 passes an int; a value that does not fit fails the stream.
func Int32(value int) Arg {
	if value != int(int32(value)) {
		return Arg{fault: "does not fit in 32 bits: use a smaller batch"}
	}
	return Uint32(uint32(value))
}

// Uint32 passes an unsigned.
func Uint32(value uint32) Arg { return Arg{value: uint64(value), bits: 32} }

// Int64 passes a long long.
func Int64(value int64) Arg { return Uint64(uint64(value)) }

// Uint64 passes an unsigned long long or a size_t.
func Uint64(value uint64) Arg { return Arg{value: value, bits: 64} }

// Float32 passes a float.
func Float32(value float32) Arg {
	return Arg{value: uint64(math.Float32bits(value)), bits: 32, float: true}
}

// Float64 passes a double.
func Float64(value float64) Arg { return Arg{value: math.Float64bits(value), bits: 64, float: true} }

// Grid is the shape of a launch.
type Grid struct {
	// Blocks and Threads are gridDim and blockDim. A y or z of 0 means 1; with 0 blocks in x, nothing runs.
	Blocks, Threads [3]int
	// SharedBytes is the dynamic shared memory of a block, at most 48 KiB.
	SharedBytes int
}

var (
	mostBlocks  = [3]int{math.MaxInt32, 65535, 65535}
	mostThreads = [3]int{1024, 1024, 64}
)

// Cover returns a grid along x with at least n threads, in blocks of 256.
func Cover(n int) Grid { return line(ceilDiv(n, blockThreads), blockThreads) }

func line(blocks, threads int) Grid { return Grid{Blocks: [3]int{blocks}, Threads: [3]int{threads}} }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Run queues a kernel. The arguments must agree with its parameters in number, size, and in being
// floats or not; structs cannot be passed. Any fault fails the stream.
func (s *Stream) Run(f *Function, grid Grid, args ...Arg) {
	if s.Err() != nil {
		return
	}
	kernel, loaded := s.kernels[f]
	if !loaded {
		var err error
		if kernel, err = s.device.load(f); err != nil {
			s.Fail(err)
			return
		}
		s.kernels[f] = kernel
	}
	if err := s.launch(kernel, grid, args); err != nil {
		s.Fail(fmt.Errorf("launching %s of %s: %w", f.name, f.module.name, err))
	}
}

func (s *Stream) launch(kernel loadedKernel, grid Grid, args []Arg) error {
	var values [nvidia.MaxKernelArguments]uint64
	if len(args) != len(kernel.parameters) {
		return fmt.Errorf("it takes %d arguments, not %d", len(kernel.parameters), len(args))
	}
	if len(args) > len(values) {
		return fmt.Errorf("it takes %d arguments, but at most %d can be passed", len(args), len(values))
	}
	for i, arg := range args {
		if arg.fault != "" {
			return fmt.Errorf("argument %d %s", i+1, arg.fault)
		}
		if !kernel.parameters[i].Accepts(int(arg.bits), arg.float) {
			return fmt.Errorf("argument %d is %s, but the kernel's PTX has %s there", i+1, arg.kind(), kernel.parameters[i])
		}
		values[i] = arg.value
	}
	if grid.Blocks[0] == 0 {
		return nil
	}
	blocks, threads := grid.Blocks, grid.Threads
	for axis := range blocks {
		if axis > 0 && blocks[axis] == 0 {
			blocks[axis] = 1
		}
		if axis > 0 && threads[axis] == 0 {
			threads[axis] = 1
		}
		if blocks[axis] < 1 || blocks[axis] > mostBlocks[axis] || threads[axis] < 1 || threads[axis] > mostThreads[axis] {
			return fmt.Errorf("%v blocks of %v threads: CUDA allows up to %v of %v", grid.Blocks, grid.Threads, mostBlocks, mostThreads)
		}
	}
	return s.device.do(func() error {
		return s.handle.Launch(kernel.handle, blocks, threads, grid.SharedBytes, values[:len(args)])
	})
}

func (a Arg) kind() string {
	if a.float {
		return fmt.Sprintf("a %d-bit float", a.bits)
	}
	return fmt.Sprintf("a %d-bit integer or pointer", a.bits)
}
