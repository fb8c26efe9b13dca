package cpu

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"go.uber.org/goleak"

	"github.com/gopipe/gopipe/cpu/internal/arena"
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want %q", err, text)
	}
}

func TestAlloc(t *testing.T) {
	dev := testStream(t, simd.Plain, 1).processor
	for _, n := range []int{0, 1, 100, 1000} {
		b, err := dev.Alloc(device.Int64, n)
		if err != nil || b.Len() != n || uintptr(unsafe.Pointer(unsafe.SliceData(device.Values[int64](b))))%64 != 0 && n > 0 {
			t.Fatalf("Alloc(%d) = %+v, %v", n, b, err)
		}
		dev.Free(b)
	}
	if peak := dev.PeakMemory(); peak != 8000 {
		t.Errorf("the peak is %d bytes, want 8000", peak)
	}
	if _, err := dev.Alloc(device.Int64, math.MaxInt); !errors.Is(err, device.ErrOutOfMemory) {
		t.Errorf("an impossible size gives %v", err)
	}
	_, err := dev.Alloc(device.Int64, -1)
	wantError(t, err, "cannot allocate -1 elements")
}

func TestAPoolsSpareRoomCountsOnlyOnceItIsUsed(t *testing.T) {
	const mb = 1 << 20
	s := testStream(t, simd.Plain, 1)
	s.used = arena.Limit() - 100*mb
	pool := device.NewPool(s.processor, s)
	batch := func(size int) {
		var held []device.Buffer
		for range size {
			held = append(held, pool.Get(device.Uint8, mb))
		}
		for _, b := range held {
			pool.Put(b)
		}
	}
	fits := func(size int) bool {
		_, err := s.Alloc(device.Uint8, size*mb)
		return err == nil
	}
	if batch(60); fits(41) || !fits(25) {
		t.Fatal("beside a batch of 60 MB in 100, 25 MB must fit and 41 must not")
	}
	if batch(74); s.Err() != nil {
		t.Fatal(s.Err())
	}
	if batch(76); !errors.Is(s.Err(), device.ErrOutOfMemory) {
		t.Errorf("a batch of 76 MB beside 25 gives %v", s.Err())
	}
	if pool.Release(); fits(76) || !fits(75) {
		t.Error("a released pool must leave exactly 75 MB")
	}
}

func TestFailureSticksAndTravelsWithEvents(t *testing.T) {
	s := testStream(t, simd.Plain, 1)
	other, b := newStream(s.processor), intBuffer(0)
	var before, after, never event
	s.Upload(b, device.Bytes([]int32{7}))
	s.Record(&before)
	time.Sleep(time.Millisecond)
	s.Upload(b, make([]byte, 3))
	s.Fail(errors.New("a later failure"))
	s.Upload(b, device.Bytes([]int32{8}))
	device.Launch(s, kernel.Zero{Dst: b})
	s.Record(&after)

	got := []int32{0}
	other.After(&never)
	other.After(&before)
	if other.Download(device.Bytes(got), b); got[0] != 7 || before.Wait(t.Context()) != nil {
		t.Errorf("the buffer holds %d, want 7; the earlier event reports %v", got[0], before.Wait(t.Context()))
	}
	other.After(&after)
	for _, err := range []error{s.Err(), s.Sync(t.Context()), after.Wait(t.Context()), other.Err()} {
		wantError(t, err, "the buffer has 4 bytes and the host's slice 3")
	}
	if elapsed := after.Since(&before); elapsed < time.Millisecond {
		t.Errorf("%v passed between the events, with a sleep of 1ms", elapsed)
	}
}

func TestLaunchOnAWrappedStream(t *testing.T) {
	b := intBuffer(7)
	if device.Launch(struct{ device.Stream }{testStream(t, simd.Plain, 1)}, kernel.Zero{Dst: b}); ints(b)[0] != 0 {
		t.Error("the kernel did not run")
	}
}

func TestChoosingASet(t *testing.T) {
	supported := []*simd.Set{simd.Plain, {Name: "avx2"}}
	for name, want := range map[string]string{"": "avx2", "plain": "plain", "avx2": "avx2"} {
		if set, err := choose(name, supported); err != nil || set.Name != want {
			t.Errorf("%q does not choose %s: %v", name, want, err)
		}
	}
	_, err := choose("avx512", supported)
	wantError(t, err, "GOPIPE_CPU=avx512: this processor or build cannot run those kernels: unset it, or use one of: plain, avx2")

	t.Setenv(setVariable, "avx-2")
	_, err = Open(device.Options{Threads: 1})
	wantError(t, err, `GOPIPE_CPU=avx-2: unknown kernel set: did you mean "avx2"?`)
	_, err = Open(device.Options{Threads: 0})
	wantError(t, err, "cannot have 0 threads")
}

func TestThreadsPollOnlyWithACoreEach(t *testing.T) {
	for options, want := range map[device.Options]time.Duration{
		{Threads: 4}: spinTime,
		{Threads: 5}: 0,
		{Threads: 3, ProcessRanks: 2, LocalRanks: 2}: 0,
		{Threads: 4, ProcessRanks: 1, LocalRanks: 2}: spinTime,
		{Threads: 4, ProcessRanks: 1, LocalRanks: 3}: 0,
	} {
		if got := spinFor(options, 4, 8); got != want {
			t.Errorf("%+v on 4 of a host's 8 cores polls for %v, want %v", options, got, want)
		}
	}
}

func TestDriver(t *testing.T) {
	t.Setenv(setVariable, "plain")
	driver := device.Drivers()[slices.IndexFunc(device.Drivers(), func(d device.Driver) bool { return d.Name == "cpu" })]
	dev, err := driver.Open(device.Options{Threads: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	if dev.Name() != "cpu (plain, 2 threads)" {
		t.Errorf("the name is %q", dev.Name())
	}
	if !dev.Supports(device.Kernel{Name: "linear", Type: device.Float32}) || dev.Supports(device.Kernel{Name: "linear", Type: device.Int32}) {
		t.Error("linear should exist for float32 and not for int32")
	}
	var report strings.Builder
	if err := driver.Doctor(t.Context(), &report); err != nil || !strings.Contains(report.String(), "plain kernels") {
		t.Errorf("the doctor says %q, %v", report.String(), err)
	}
}

func TestDoctorFindsAWrongLoop(t *testing.T) {
	for _, set := range simd.Supported() {
		if err := checkAgainstPlain(set); err != nil {
			t.Error(err)
		}
	}
	broken := *simd.Plain
	broken.Name = "broken"
	broken.Activate[kernel.GELU] = broken.Activate[kernel.SiLU]
	wantError(t, checkAgainstPlain(&broken), "the broken kernels compute wrongly on this processor")
}

func TestRegisterTwice(t *testing.T) {
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, "zero[uint8] is registered twice") {
			t.Errorf("the panic is %q", message)
		}
	}()
	Register(kernel.Zero{}.Kernel(), func(device.Stream, kernel.Zero) {})
}
