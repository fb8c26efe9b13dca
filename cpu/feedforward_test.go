package cpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

type feedShape struct{ rows, in, hidden, out int }

// These have one slab and several of each width, partial squares of rows, and more than one band.
var feedShapes = []feedShape{{0, 64, 64, 64}, {1, 64, 64, 64}, {67, 128, 192, 128}, {29, 192, 128, 256}, {300, 576, 64, 64}}

// product returns A Bᵀ, where a and b give an element.
func product(rows, cols, depth int, a, b func(i, k int) float64) []float64 {
	c := make([]float64, rows*cols)
	for i := range c {
		for k := range depth {
			c[i] += a(i/cols, k) * b(i%cols, k)
		}
	}
	return c
}

// feedCase is a feed-forward part with its inputs. Its reference passes every factor through round.
type feedCase struct {
	feedShape
	special.FeedForward
	round func(float64) float64
}

func newFeedCase(f *fixture, s feedShape, firstParts, secondParts int) feedCase {
	// Quarters keep the hidden values exact, so that no rounding moves one across zero.
	quarters := func(n int) device.Buffer {
		b := f.random(n)
		for i, x := range floats(b) {
			floats(b)[i] = float32(int(x*2)) / 4
		}
		return b
	}
	c := feedCase{feedShape: s, round: func(x float64) float64 { return x }}
	c.First = kernel.Linear{Y: f.output(s.rows * s.hidden), X: quarters(s.rows * s.in), W: quarters(s.hidden * s.in), Rows: s.rows, In: s.in, Out: s.hidden}
	c.Second = kernel.Linear{Y: f.output(s.rows * s.out), W: quarters(s.out * s.hidden), Rows: s.rows, In: s.hidden, Out: s.out}
	c.First.Activation, c.Second.Epilogue = kernel.ReLU, f.epilogue(secondParts, s.rows, s.out)
	if firstParts > 0 {
		c.First.Bias, c.First.Dropout = quarters(s.hidden), f.dropout(0.5, s.rows)
	}
	return c
}

func (c feedCase) factor(values []float64, rowStep, depthStep int) func(i, k int) float64 {
	rounded := make([]float64, len(values))
	for i, x := range values {
		rounded[i] = c.round(x)
	}
	return func(i, k int) float64 { return rounded[i*rowStep+k*depthStep] }
}

func plus(a, b []float64) []float64 {
	for i := range a {
		a[i] += b[i]
	}
	return a
}

// check runs both passes and compares all that they give.
func (c feedCase) check(f *fixture, accumulate bool) {
	g := special.FeedForwardGrad{
		First:  kernel.LinearGrad{X: c.First.X, W: c.First.W, Rows: c.rows, In: c.in, Out: c.hidden, Accumulate: accumulate},
		Second: kernel.LinearGrad{X: c.First.Y, W: c.Second.W, DY: f.random(c.rows * c.out), Rows: c.rows, In: c.hidden, Out: c.out},
		Scale:  c.First.Dropout.Scale(),
	}
	for i, x := range floats(g.Second.DY) {
		floats(g.Second.DY)[i] = float32(int(x*300)) / 1024
	}
	var dx, dw1, dw2, dBias []float64
	g.First.DX, dx = f.gradient(c.rows*c.in, accumulate)
	g.First.DW, dw1 = f.gradient(c.hidden*c.in, true)
	g.Second.DW, dw2 = f.gradient(c.out*c.hidden, true)
	g.DBias, dBias = f.gradient(c.hidden, true)
	launch(f, c.FeedForward)
	if launch(f, g); !f.judge {
		return
	}
	x, w1, w2, dy := doubles(c.First.X), doubles(c.First.W), doubles(c.Second.W), doubles(g.Second.DY)
	h := epilogueOf(c.First.Epilogue, c.hidden)(product(c.rows, c.hidden, c.in, c.factor(x, c.in, 1), c.factor(w1, c.in, 1)))
	y := product(c.rows, c.out, c.hidden, c.factor(h, c.hidden, 1), c.factor(w2, c.hidden, 1))
	f.near("Y", c.Second.Y, epilogueOf(c.Second.Epilogue, c.out)(y), sumTolerance(c.hidden))
	dh := product(c.rows, c.hidden, c.out, c.factor(dy, c.out, 1), c.factor(w2, 1, c.hidden))
	for i := range dh {
		if dh[i] *= float64(g.Scale); h[i] == 0 {
			dh[i] = 0
		}
		dBias[i%c.hidden] += dh[i]
	}
	f.near("DBias", g.DBias, dBias, sumTolerance(c.rows))
	f.near("DX", g.First.DX, plus(dx, product(c.rows, c.in, c.hidden, c.factor(dh, c.hidden, 1), c.factor(w1, 1, c.in))), sumTolerance(c.hidden))
	f.near("First.DW", g.First.DW, plus(dw1, product(c.hidden, c.in, c.rows, c.factor(dh, 1, c.hidden), c.factor(x, 1, c.in))), sumTolerance(c.rows))
	f.near("Second.DW", g.Second.DW, plus(dw2, product(c.out, c.hidden, c.rows, c.factor(dy, 1, c.out), c.factor(h, 1, c.hidden))), sumTolerance(c.rows))
}

func TestFeedForward(t *testing.T) {
	for i, s := range feedShapes {
		verify(t, fmt.Sprint(s), func(f *fixture) { newFeedCase(f, s, i%2, 0).check(f, i%2 == 0) })
	}
	verify(t, "epilogue", func(f *fixture) {
		// The gradient does not read the second epilogue, so a NaN there reaches only Y.
		newFeedCase(f, feedShape{35, 64, 128, 64}, 1, 15).check(f, false)
	})
}

func TestFeedForwardInBFloat16(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set) {
		for _, form := range []factorForm{rounded, paired} {
			for _, s := range feedShapes[1:4] {
				p := newProcessor(withPairs(set), 3, 0)
				defer p.Close()
				p.form = form
				f := &fixture{T: t, rng: rand.New(rand.NewPCG(1, 2)), stream: newStream(p), judge: true}
				c := newFeedCase(f, s, 1, 1)
				// Rounding takes these off again.
				for _, b := range []device.Buffer{c.First.X, c.First.W, c.Second.W} {
					f.stream.set.Scale(floats(b), floats(b), 1.001)
				}
				c.round = nearestBFloat16
				c.check(f, true)
			}
		}
	})
}

func TestFeedForwardGivesARowTheSameBitsInAnyBatchAndLayout(t *testing.T) {
	for _, s := range feedShapes[2:] {
		verify(t, fmt.Sprint(s), func(f *fixture) {
			k := newFeedCase(f, s, 0, 0).FeedForward
			k.First.X = f.random(s.rows * s.in)
			launch(f, k)
			want, first := floats(k.Second.Y), s.rows-7
			k.First.Y, k.First.X, k.First.Rows = device.Buffer{}, k.First.X.Slice(first*s.in, s.rows*s.in), 7
			k.Second.Y, k.Second.Rows, k.Packed = f.output(7*s.out), 7, true
			for _, layer := range []*kernel.Linear{&k.First, &k.Second} {
				pack := special.PackWeight{W: layer.W, In: layer.In, Out: layer.Out, Sparse: layer == &k.Second}
				pack.Packed = f.output(pack.Len())
				launch(f, pack)
				layer.W = pack.Packed
			}
			if launch(f, k); !slices.Equal(floats(k.Second.Y), want[first*s.out:]) {
				f.Error("the last rows differ on their own, from packed weights")
			}
		})
	}
}

func TestANaNAmongZerosReachesItsRow(t *testing.T) {
	verify(t, "", func(f *fixture) {
		c := newFeedCase(f, feedShape{3, 64, 64, 64}, 0, 0)
		floats(c.First.X)[64] = nan
		launch(f, c.FeedForward)
		for i, y := range floats(c.Second.Y) {
			if isNaN := y != y; isNaN != (i/64 == 1) {
				f.Fatalf("Y[%d] is %v", i, y)
			}
		}
	})
}

// BenchmarkFeedForward times both passes where the ReLU leaves all, half and a fifth of its inputs.
func BenchmarkFeedForward(b *testing.B) {
	const rows, narrow, wide = benchRows, benchWidth, 512
	for _, bias := range []float32{20, 0, -3.2} {
		k := special.FeedForward{
			First:  kernel.Linear{Y: randomBuffer(rows * wide), X: randomBuffer(rows * narrow), W: randomBuffer(wide * narrow), Rows: rows, In: narrow, Out: wide},
			Second: kernel.Linear{Y: randomBuffer(rows * narrow), W: randomBuffer(wide * narrow), Rows: rows, In: wide, Out: narrow},
		}
		k.First.Activation, k.First.Bias = kernel.ReLU, device.HostBuffer(device.Float32, slices.Repeat([]float32{bias}, wide))
		g := special.FeedForwardGrad{
			First:  kernel.LinearGrad{DX: k.Second.Y, DW: randomBuffer(wide * narrow), X: k.First.X, W: k.First.W, Rows: rows, In: narrow, Out: wide},
			Second: kernel.LinearGrad{DW: randomBuffer(wide * narrow), DY: randomBuffer(rows * narrow), X: k.First.Y, W: k.Second.W, Rows: rows, In: wide, Out: narrow},
			Scale:  1,
		}
		runBench(b, fmt.Sprint("bias ", bias, "/forward"), func(b bench) { timeKernel(b, k, 4*rows*narrow*wide) })
		runBench(b, fmt.Sprint("bias ", bias, "/backward"), func(b bench) {
			device.Launch(b.stream, k)
			timeKernel(b, g, 8*rows*narrow*wide)
		})
	}
}

func TestFeedForwardFitsANewStreamsScratch(t *testing.T) {
	sets := simd.Supported()
	const width = 256
	f := &fixture{T: t, rng: rand.New(rand.NewPCG(1, 2)), stream: testStream(t, sets[len(sets)-1], 1)}
	w := f.stream.workers[0]
	sizes := func() [4]int { return [...]int{len(w.a), len(w.b), len(w.c), len(w.marks)} }
	before := sizes()
	newFeedCase(f, feedShape{mostBandRows(3 * width), width, side, width}, 0, 0).check(f, false)
	if after := sizes(); after != before {
		t.Errorf("the scratch grew from %v to %v", before, after)
	}
}
