package cuda_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

func double(stream device.Stream, b device.Buffer) {
	device.Launch(stream, kernel.Convert{Dst: b, Src: b, Scale: 2})
}

func TestUploadLetsTheCallerReuseItsSlice(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		dev, stream := open(t, 0)
		b, value, want := must(dev.Alloc(device.Float32, 50)), make([]float32, 1), make([]float32, 50)
		for i := range want {
			value[0], want[i] = float32(i), float32(i)
			stream.Upload(b.Slice(i, i+1), device.Bytes(value))
		}
		expect(t, stream, b, want...)
	})
}

func TestLargeTransfersPinBoundedMemory(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		traced := startTrace(t)
		dev, stream := open(t, 0)
		sent := bytes.Repeat([]byte("a period of 23 letters."), 4<<20)
		b, got := must(dev.Alloc(device.Uint8, len(sent))), make([]byte, len(sent))
		stream.Upload(b, sent)
		stream.Download(got, b)
		check(t, stream.Sync(t.Context()))
		if pinned := countPrefix(traced(), "pin 4194304"); !bytes.Equal(got, sent) || pinned != 16 {
			t.Errorf("equal: %v; %d stages of 4 MiB", bytes.Equal(got, sent), pinned)
		}
	})
}

func TestEventsOrderStreamsAndDeliverDownloads(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		dev, compute := open(t, 0)
		copies := must(dev.NewStream())
		start, uploaded, downloaded, end := must(dev.NewEvent()), must(dev.NewEvent()), must(dev.NewEvent()), must(dev.NewEvent())
		compute.After(end)
		check(t, end.Wait(t.Context()))

		copies.Record(start)
		b, got := upload(dev, copies, 1, 2), make([]float32, 2)
		copies.Record(uploaded)
		compute.After(uploaded)
		double(compute, b)
		compute.Download(device.Bytes(got), b)
		compute.Record(downloaded)
		copies.After(downloaded)
		copies.Record(end)
		waited := make(chan error)
		go func() { waited <- end.Wait(t.Context()) }()
		check(t, <-waited)
		if elapsed := end.Since(start); !slices.Equal(got, []float32{2, 4}) || elapsed <= 0 || copies.Err() != nil {
			t.Errorf("got %v after %v, %v", got, elapsed, copies.Err())
		}
	})
}

func TestWaitEndsWithItsContext(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		dev, stream := open(t, 0)
		b, cause := upload(dev, stream, 3), errors.New("interrupted")
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		if err := stream.Sync(ctx); !errors.Is(err, cause) {
			t.Errorf("got %v", err)
		}
		expect(t, stream, b, 3)
	})
}

func TestFailuresStickAndPassToWaitingStreams(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		dev, first := open(t, 0)
		second, unrelated, event := must(dev.NewStream()), must(dev.NewStream()), must(dev.NewEvent())
		b := upload(dev, unrelated, 1, 2)
		check(t, unrelated.Sync(t.Context()))
		first.Upload(b, make([]byte, 3))
		first.Fail(errors.New("a later failure"))
		double(first, b)
		first.Record(event)
		second.After(event)
		for _, err := range []error{first.Err(), first.Sync(t.Context()), event.Wait(t.Context()), second.Sync(t.Context())} {
			expectLine(t, err, "upload: the buffer has 8 bytes and the host's slice 3")
		}
		expect(t, unrelated, b, 1, 2)
	})
}

func TestBadBuffersNeverReachTheGPU(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		dev, _ := open(t, 0)
		b, host := must(dev.Alloc(device.Float32, 6)), device.HostBuffer(device.Float32, make([]float32, 6))
		for want, k := range map[string]kernel.Linear{
			"linear[float32]: X has 6 elements: pass 8":    {Y: b, X: b, W: b, Rows: 2, In: 4, Out: 1},
			"linear[float32]: W is bfloat16: pass float32": {Y: b, X: b, W: b.As(device.BFloat16), Rows: 1, In: 1, Out: 1},
			"linear[float32]: W is missing":                {Y: b, X: b, Rows: 1, In: 1, Out: 1},
			"X belongs to another device":                  {Y: b, X: host, W: b, Rows: 1, In: 1, Out: 1},
			"cannot have the shape (-1, 1)":                {Y: b, X: b, W: b, Rows: -1, In: 1, Out: 1},
			"Y is the Residual":                            {Y: b, X: b, W: b, Rows: 1, In: 1, Out: 1, Epilogue: kernel.Epilogue{Residual: b}},
		} {
			stream := must(dev.NewStream())
			device.Launch(stream, k)
			expectLine(t, stream.Sync(t.Context()), want)
		}
	})
}

func TestMemoryIsCountedAndRunsOut(t *testing.T) {
	standin.Run(t, standin.Options{Env: []string{"STANDIN_MEMORY=10485760"}}, func(t *testing.T) {
		dev, stream := open(t, 0)
		held := must(dev.Alloc(device.Float32, 1<<20))
		_, err := dev.Alloc(device.Int64, 1<<20)
		expectLine(t, err, "GPU 0 is out of memory: wanted 8.0 MiB, with 6.0 MiB of 10.0 MiB free and 4.0 MiB held by this rank")
		if !errors.Is(err, device.ErrOutOfMemory) {
			t.Errorf("%v does not wrap ErrOutOfMemory", err)
		}
		double(stream, held)
		dev.Free(held)
		must(dev.Alloc(device.Int64, 1<<20))
		check(t, stream.Sync(t.Context()))
		if dev.PeakMemory() != 8<<20 {
			t.Errorf("the peak is %d", dev.PeakMemory())
		}
		dev.Free(held.Slice(1, 2))
		expectLine(t, stream.Err(), "not a whole buffer")
	})
}

func TestAClosedDeviceRefusesWork(t *testing.T) {
	standin.Run(t, standin.Options{Sanitized: true}, func(t *testing.T) {
		dev, stream := open(t, 0)
		b := upload(dev, stream, 1)
		double(stream, b)
		check(t, dev.Close())
		double(stream, b)
		dev.Free(b)
		_, err := dev.Alloc(device.Uint8, 1)
		expectLine(t, err, "closed")
		expectLine(t, stream.Sync(t.Context()), "closed")
	})
}

// Each call is made on a new thread, or on one that last served the other GPU.
func TestCallsReachTheRightGPUFromAnyThread(t *testing.T) {
	standin.Run(t, standin.Options{GPUs: 2}, func(t *testing.T) {
		var calls [2][]func()
		for ordinal := range calls {
			dev, stream := open(t, ordinal)
			var b, product device.Buffer
			calls[ordinal] = []func(){
				func() { b, product = upload(dev, stream, float32(ordinal+1)), must(dev.Alloc(device.Float32, 1)) },
				func() { double(stream, b) },
				func() { device.Launch(stream, kernel.Linear{Y: product, X: b, W: b, Rows: 1, In: 1, Out: 1}) },
				func() { expect(t, stream, product, float32(4*(ordinal+1)*(ordinal+1))) },
				func() { dev.Free(b) },
			}
		}
		for i := range calls[0] {
			var thread sync.WaitGroup
			thread.Go(func() {
				runtime.LockOSThread() // The thread ends with the goroutine.
				calls[i%2][i]()
				calls[1-i%2][i]()
			})
			thread.Wait()
		}
	})
}

func TestTF32IsUsedOnlyWhenAllowed(t *testing.T) {
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		const fine = 1 + 1.0/(1<<13)
		for tf32, want := range map[bool]float32{false: fine, true: 1} {
			dev := must(cuda.Open(device.Options{TF32: tf32}))
			stream, y := must(dev.NewStream()), must(dev.Alloc(device.Float32, 1))
			device.Launch(stream, kernel.Linear{Y: y, X: upload(dev, stream, fine), W: upload(dev, stream, 1), Rows: 1, In: 1, Out: 1})
			expect(t, stream, y, want)
			check(t, dev.Close())
		}
	})
}

func TestASteadyStepAllocatesNothing(t *testing.T) {
	if standin.RaceDetector() {
		t.Skip("sync.Pool drops items under the race detector")
	}
	standin.Run(t, standin.Options{}, func(t *testing.T) {
		traced := startTrace(t)
		dev, stream := open(t, 0)
		buffer := func() device.Buffer { return upload(dev, stream, make([]float32, 8)...) }
		x, y, w, dx, stats := buffer(), buffer(), buffer(), buffer(), buffer()
		counts, start, end, host := must(dev.Alloc(device.Int32, 2)), must(dev.NewEvent()), must(dev.NewEvent()), make([]byte, 32)
		stream.Upload(counts, device.Bytes([]int32{0, 1}))
		layout := kernel.Layout{Sequences: 1, Rows: 1, Longest: 1, Starts: counts, Lengths: counts.Slice(1, 2)}
		in, out := kernel.Strided{Data: x, Stride: 2}, kernel.Strided{Data: dx, Stride: 2}
		attention := kernel.Attention{Y: y, LogSum: stats, Q: in, K: in, V: in, Queries: layout, Keys: layout, Heads: 1, HeadDim: 2}
		step := func() {
			stream.Record(start)
			stream.Upload(x, host)
			device.Launch(stream, kernel.Zero{Dst: dx})
			device.Launch(stream, kernel.Linear{Y: y, X: x, W: w, Rows: 2, In: 2, Out: 2, Epilogue: kernel.Epilogue{Bias: w}})
			device.Launch(stream, kernel.PointwiseGrad{DBias: w, DY: y, Rows: 2, Cols: 2})
			device.Launch(stream, attention)
			device.Launch(stream, kernel.AttentionGrad{DQ: out, DK: out, DV: out, DY: w, Forward: attention})
			stream.Download(host, y)
			stream.Record(end)
			stream.After(end)
			if end.Wait(t.Context()) != nil || end.Since(start) <= 0 {
				t.Error(stream.Err())
			}
		}
		step()
		warm := len(traced())
		if allocations := testing.AllocsPerRun(20, step); allocations != 0 {
			t.Errorf("%v allocations in Go", allocations)
		}
		if steady := traced()[warm:]; countPrefix(steady, "queue")+countPrefix(steady, "run") != len(steady) || len(steady) == 0 {
			t.Errorf("the driver did more than launch: %q", steady)
		}
	})
}
