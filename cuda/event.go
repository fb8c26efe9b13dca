package cuda

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/device"
)

type event struct {
	device *gpuDevice
	handle nvidia.Event
	// stream is where the event was last recorded, if anywhere.
	stream atomic.Pointer[Stream]
}

func (d *gpuDevice) NewEvent() (device.Event, error) {
	e, err := d.newEvent(true)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (d *gpuDevice) newEvent(timed bool) (*event, error) {
	if err := d.failure.get(); err != nil {
		return nil, err
	}
	e := &event{device: d}
	if err := d.do(func() (err error) {
		e.handle, err = nvidia.NewEvent(timed)
		return err
	}); err != nil {
		return nil, fmt.Errorf("GPU %d: %w", d.gpu.Ordinal, err)
	}
	d.atClose(e.handle.Destroy)
	return e, nil
}

func (e *event) err() error {
	if s := e.stream.Load(); s != nil {
		return s.Err()
	}
	return e.device.failure.get()
}

// done reports, without waiting, whether the event has happened, whatever has become of its stream since.
func (e *event) done() (happened bool, err error) {
	if err := e.device.failure.get(); err != nil {
		return false, err
	}
	if err := e.device.do(func() (err error) {
		happened, err = e.handle.Done()
		return err
	}); err != nil {
		return false, e.device.fault(err)
	}
	// An aborted collective also ends, with nonsense in its buffer, but it fails the device first.
	if err := e.device.failure.get(); err != nil {
		return false, err
	}
	return happened, nil
}

func (e *event) Wait(ctx context.Context) error {
	if err := poll(ctx, func() (bool, error) {
		if err := e.err(); err != nil {
			return false, err
		}
		return e.done()
	}); err != nil {
		return err
	}
	return e.device.deliverDownloads()
}

func (e *event) Since(earlier device.Event) (elapsed time.Duration) {
	start, ok := earlier.(*event)
	if !ok || start.stream.Load() == nil || e.stream.Load() == nil || e.err() != nil || start.err() != nil {
		return 0
	}
	if err := e.device.do(func() (err error) {
		elapsed, err = e.handle.Since(start.handle)
		return err
	}); err != nil {
		e.stream.Load().Fail(fmt.Errorf("timing two events (%w): wait for both first", err))
	}
	return elapsed
}
