package cpu

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gopipe/gopipe/cpu/internal/fence"
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

var nan = float32(math.NaN())

// fixture runs one case once: on one set, at one number of threads, with a NaN in at most one input.
type fixture struct {
	*testing.T
	rng     *rand.Rand
	stream  *stream
	buffers []device.Buffer
	// poisoned numbers the input that gets a NaN; 0 for none.
	poisoned, inputs int
	// nanMaySpread allows a NaN in outputs that do not depend on it.
	nanMaySpread bool
	// judge is false where the results need only equal another run's.
	judge    bool
	launches []func()
}

func testStream(t testing.TB, set *simd.Set, threads int) *stream {
	p := newProcessor(set, threads, 20*time.Microsecond)
	t.Cleanup(func() { p.Close() })
	return newStream(p)
}

func eachSet(t *testing.T, run func(t *testing.T, set *simd.Set)) {
	for _, set := range simd.Supported() {
		t.Run(set.Name, func(t *testing.T) { run(t, set) })
	}
}

// verify holds a case, on every set, to its float64 reference and to the rules that all kernels share.
func verify(t *testing.T, name string, run func(f *fixture)) {
	t.Run(name, func(t *testing.T) {
		eachSet(t, func(t *testing.T, set *simd.Set) {
			if set.Name != set.Base {
				return // In float32 it is its base.
			}
			once := func(threads, poisoned int) *fixture {
				f := &fixture{T: t, rng: rand.New(rand.NewPCG(1, 2)), stream: testStream(t, set, threads), poisoned: poisoned, judge: threads == 1}
				// Scratch keeps what earlier kernels left, which must reach no result.
				for _, w := range f.stream.workers {
					w.a, w.b = slices.Repeat([]float32{nan}, 1<<12), slices.Repeat([]float32{nan}, 1<<12)
				}
				run(f)
				return f
			}
			first := once(1, 0)
			last := first
			for _, threads := range []int{2, 3, 8} {
				last = once(threads, 0)
				for i, b := range last.buffers {
					if !bytes.Equal(device.Values[byte](b), device.Values[byte](first.buffers[i])) {
						t.Fatalf("buffer %d differs between 1 and %d threads", i, threads)
					}
				}
			}
			for input := range first.inputs {
				once(1, input+1)
			}
			for _, launch := range last.launches {
				if n := leastAllocations(launch); n > 0 {
					t.Errorf("a launch allocates %v times", n)
				}
			}
		})
	})
}

// leastAllocations tries again, as the runtime itself allocates now and then when a thread goes to sleep.
func leastAllocations(run func()) (n float64) {
	for range 5 {
		if n = testing.AllocsPerRun(1, run); n == 0 {
			break
		}
	}
	return n
}

func launch[A device.Args](f *fixture, args A) {
	f.Helper()
	f.launches = append(f.launches, func() { device.Launch(f.stream, args) })
	device.Launch(f.stream, args)
	if err := f.stream.Err(); err != nil {
		f.Fatal(err)
	}
}

func buffer[T device.Element](f *fixture, dtype device.DType, values []T) device.Buffer {
	b := device.HostBuffer(dtype, fence.Copy(f.T, values))
	f.buffers = append(f.buffers, b)
	return b
}

func (f *fixture) of(values ...float32) device.Buffer { return buffer(f, device.Float32, values) }

func (f *fixture) ints(values ...int32) device.Buffer { return buffer(f, device.Int32, values) }

func (f *fixture) random(n int) device.Buffer {
	values := make([]float32, n)
	for i := range values {
		values[i] = 4*f.rng.Float32() - 2
	}
	return f.of(values...)
}

// input is random, and takes its turn at holding a NaN.
func (f *fixture) input(n int) device.Buffer {
	b := f.random(n)
	if f.inputs++; f.inputs == f.poisoned && n > 0 {
		floats(b)[n*2/3] = nan
	}
	return b
}

// output starts as NaN, so that an element left unwritten shows.
func (f *fixture) output(n int) device.Buffer { return f.of(slices.Repeat([]float32{nan}, n)...) }

// gradient returns a buffer that is added to or else overwritten, and what it contributes to the result.
func (f *fixture) gradient(n int, accumulate bool) (device.Buffer, []float64) {
	if !accumulate {
		return f.output(n), make([]float64, n)
	}
	b := f.random(n)
	return b, doubles(b)
}

func (f *fixture) ids(n, limit int) device.Buffer {
	values := make([]int32, n)
	for i := range values {
		values[i] = f.rng.Int32N(int32(limit))
	}
	return f.ints(values...)
}

func (f *fixture) dropout(rate float32, rows int) kernel.Dropout {
	return kernel.Dropout{Rate: rate, Key: f.rng.Uint64(), Sequence: f.ids(rows, 100), Position: f.ids(rows, 100)}
}

func doubles(b device.Buffer) []float64 {
	values := make([]float64, b.Len())
	for i, x := range floats(b) {
		values[i] = float64(x)
	}
	return values
}

// near requires each element to be within tolerance * (1 + |want|).
func (f *fixture) near(name string, got device.Buffer, want []float64, tolerance float64) {
	f.Helper()
	if got.Len() != len(want) {
		f.Fatalf("%s has %d elements, want %d", name, got.Len(), len(want))
	}
	for i, x := range doubles(got) {
		switch {
		case x == want[i], math.Abs(x-want[i]) <= tolerance*(1+math.Abs(want[i])) && !math.IsInf(want[i], 0):
		case math.IsNaN(x) && (math.IsNaN(want[i]) || f.poisoned > 0 && f.nanMaySpread):
		default:
			f.Fatalf("%s[%d] = %v, want %v (NaN in input %d)", name, i, x, want[i], f.poisoned)
		}
	}
}

// sumTolerance covers the rounding of n terms of about 1, added in float32.
func sumTolerance(n int) float64 { return 1e-6 + 2e-7*float64(n) }

type shape struct{ rows, cols int }

func (s shape) String() string { return fmt.Sprintf("%dx%d", s.rows, s.cols) }

// The last shape is large enough for eight threads.
var shapes = []shape{{0, 5}, {3, 0}, {1, 1}, {2, 7}, {5, 43}, {67, 128}, {3, 1025}, {521, 131}}
