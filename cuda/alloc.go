package cuda

import (
	"errors"
	"fmt"
	"math"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/device"
)

func (d *gpuDevice) Alloc(dtype device.DType, n int) (device.Buffer, error) {
	if dtype.Size() == 0 || n < 0 || n > math.MaxInt/dtype.Size() {
		return device.Buffer{}, fmt.Errorf("cannot allocate %d elements of %v", n, dtype)
	}
	if err := d.failure.get(); err != nil {
		return device.Buffer{}, err
	}
	bytes := n * dtype.Size()
	var address uint64
	if err := d.doBlocking(func() (err error) {
		if address, err = nvidia.Alloc(bytes); nvidia.IsOutOfMemory(err) {
			return d.outOfMemory(byteSize(uint64(bytes)))
		}
		return err
	}); err != nil {
		return device.Buffer{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sizes[address] = int64(bytes)
	d.allocated += int64(bytes)
	d.peak = max(d.peak, d.allocated)
	return device.RemoteBuffer(dtype, address, n), nil
}

// outOfMemory is called with the device's context.
func (d *gpuDevice) outOfMemory(wanted string) error {
	free, _ := nvidia.FreeMemory() // The figure only adds to the message.
	d.mu.Lock()
	defer d.mu.Unlock()
	return fmt.Errorf("GPU %d is %w: wanted %s, with %s of %s free and %s held by this rank", d.gpu.Ordinal,
		device.ErrOutOfMemory, wanted, byteSize(free), byteSize(d.gpu.Memory), byteSize(uint64(d.allocated)))
}

func (d *gpuDevice) Free(b device.Buffer) {
	if b.OnHost() {
		return
	}
	d.mu.Lock()
	bytes, known := d.sizes[b.Address()]
	delete(d.sizes, b.Address())
	d.allocated -= bytes
	d.mu.Unlock()
	if !known {
		d.failure.set(errors.New("a buffer was freed twice, or is not a whole buffer from this GPU's Alloc"))
		return
	}
	// If a collective never ends, its group is aborted, and that ends this wait too.
	if err := d.doBlocking(func() error {
		if err := nvidia.Synchronize(); err != nil {
			return err
		}
		return nvidia.Free(b.Address())
	}); err != nil {
		_ = d.fault(err)
	}
}

func (d *gpuDevice) PeakMemory() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.peak
}

func byteSize(bytes uint64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	default:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
}
