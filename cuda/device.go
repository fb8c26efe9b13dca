package cuda

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/device"
)

var errClosed = errors.New("the GPU device is closed")

// failure holds the first error that it is given.
type failure struct{ first atomic.Pointer[error] }

func (f *failure) set(err error) {
	if err != nil {
		held := err // Only a real failure moves to the heap.
		f.first.CompareAndSwap(nil, &held)
	}
}

func (f *failure) get() error {
	if err := f.first.Load(); err != nil {
		return *err
	}
	return nil
}

// gpuDevice is the device.Device of one rank.
type gpuDevice struct {
	gpu     nvidia.GPU
	context nvidia.Context
	tf32    bool
	// failure fails every stream: a fault in a kernel, an aborted collective, or Close.
	failure failure
	close   func() error

	// mu is never held while waiting for the GPU or at the gate.
	mu              sync.Mutex
	sizes           map[uint64]int64
	allocated, peak int64
	streams         []*Stream
	groups          []*group
	// releases undo, last first, what lives as long as the device.
	releases []func() error

	loading sync.Mutex
	modules map[*Module]nvidia.Module
}

func openGPU(gpu nvidia.GPU, tf32 bool) (device.Device, error) {
	context, err := gpu.Retain()
	if err != nil {
		return nil, fmt.Errorf("cannot use GPU %d (%w): check with nvidia-smi that no other process fills or reserves it", gpu.Ordinal, err)
	}
	d := &gpuDevice{gpu: gpu, context: context, tf32: tf32, sizes: map[uint64]int64{}, modules: map[*Module]nvidia.Module{}}
	d.close = sync.OnceValue(d.shutDown)
	return d, nil
}

func (d *gpuDevice) Kernels() string {
	blas, _ := nvidia.LoadBLAS() // It was loaded before the device was opened.
	return fmt.Sprintf("%s, cuBLAS %s, TF32 %v", d.gpu.Name, nvidia.LibraryVersion(blas.Version), d.tf32)
}

func (d *gpuDevice) Name() string {
	detail := ""
	if d.tf32 {
		detail = ", TF32"
	}
	return fmt.Sprintf("cuda:%d (%s, %s%s)", d.gpu.Ordinal, d.gpu.Name, byteSize(d.gpu.Memory), detail)
}

func (d *gpuDevice) Supports(k device.Kernel) bool { return registry.Lookup(k) != nil }

// do runs calls of the driver with the device's context, on whichever thread the goroutine is.
func (d *gpuDevice) do(calls func() error) error {
	if err := d.context.Enter(); err != nil {
		return err
	}
	defer d.context.Leave()
	return calls()
}

// doBlocking is do for calls that may wait for the GPU inside the driver.
func (d *gpuDevice) doBlocking(calls func() error) error {
	processGate.beginBlocking()
	defer processGate.endBlocking()
	return d.do(calls)
}

func (d *gpuDevice) atClose(release func() error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.releases = append(d.releases, release)
}

// fault fails the device after the driver reported an error of queued work, which spoils the whole context.
func (d *gpuDevice) fault(err error) error {
	d.failure.set(fmt.Errorf("GPU %d failed (%w): rerun under compute-sanitizer to find the kernel, or check the GPU with gopipe doctor",
		d.gpu.Ordinal, err))
	return d.failure.get()
}

func (d *gpuDevice) Close() error { return d.close() }

func (d *gpuDevice) shutDown() error {
	d.mu.Lock()
	groups := slices.Clone(d.groups)
	d.mu.Unlock()
	var err error
	for _, g := range groups {
		err = errors.Join(err, g.Close())
	}
	failedBefore := d.failure.get() != nil
	d.failure.set(errClosed)
	released := d.doBlocking(d.releaseAll)
	if failedBefore {
		// That failure has been reported, and makes every later call fail too.
		released = nil
	}
	return errors.Join(err, released, d.gpu.Release())
}

func (d *gpuDevice) releaseAll() error {
	var first failure
	first.set(nvidia.Synchronize())
	d.mu.Lock()
	releases, sizes := d.releases, d.sizes
	d.releases, d.sizes, d.allocated = nil, map[uint64]int64{}, 0
	d.mu.Unlock()
	for _, release := range slices.Backward(releases) {
		first.set(release())
	}
	for address := range sizes {
		first.set(nvidia.Free(address))
	}
	return first.get()
}
