package steps_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/cpu"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/tinytask"
	"github.com/gopipe/gopipe/steps"
)

// watchedDevice is a CPU that tells of its closing, and of each addition of another rank's gradient.
type watchedDevice struct {
	device.Device
	adding, closed func()
}

func (d watchedDevice) Close() error {
	defer d.closed()
	return d.Device.Close()
}

func (d watchedDevice) NewStream() (device.Stream, error) {
	stream, err := d.Device.NewStream()
	return watchedStream{stream, d.adding}, err
}

type watchedStream struct {
	device.Stream
	adding func()
}

func (s watchedStream) Lookup(k device.Kernel) any {
	found := s.Stream.Lookup(k)
	pointwise, ok := found.(func(device.Stream, kernel.Pointwise))
	if !ok {
		return found
	}
	return func(stream device.Stream, k kernel.Pointwise) {
		// No layer of the model is as wide as the rows in which siblings add their gradients.
		if k.Y == k.Residual && k.Cols > 512 {
			s.adding()
		}
		pointwise(stream, k)
	}
}

func TestAFailedRankKeepsItsGradientWhileASiblingSumsIt(t *testing.T) {
	config := tinytask.Config(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	goOn := make(chan struct{})
	var open sync.WaitGroup
	var closed atomic.Int32
	// Drivers stay registered, so each run of the test needs a name of its own.
	config.Device = config.Output
	device.Register(device.Driver{Name: config.Device, Open: func(options device.Options) (device.Device, error) {
		dev, err := cpu.Open(options)
		open.Add(1)
		return watchedDevice{dev, func() {
			if options.LocalRank == 1 {
				cancel()
				<-goOn
			}
		}, func() { closed.Add(1); open.Done() }}, err
	}})
	config.Job = collective.Local(3, config.Train.Timeout)
	defer config.Job.Close()
	if _, err := steps.Run(ctx, config); !errors.Is(err, context.Canceled) {
		t.Errorf("the run has ended with %v", err)
	}
	if n := closed.Load(); n > 0 {
		t.Errorf("%d devices were closed while a rank was about to read their memory", n)
	}
	close(goOn)
	open.Wait()
}
