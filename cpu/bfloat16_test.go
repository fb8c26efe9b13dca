package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

// nearestBFloat16 keeps eight significant bits.
func nearestBFloat16(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(math.RoundToEven(fraction*256)/256, exponent)
}

// withPairs gives a set the plain MultiplyPairs if it has none, so that its packing and Pair are tested on any processor.
func withPairs(set *simd.Set) *simd.Set {
	if set.MultiplyPairs != nil {
		return set
	}
	stand := *set
	stand.MultiplyPairs = func(p *simd.Product) {
		whole := *p
		for j := 0; j < whole.Cols; j += set.Panel {
			p.C, p.B, p.BPanel, p.Cols = whole.C[j:], whole.B[j/set.Panel*whole.BPanel:], simd.Plain.Panel, min(set.Panel, whole.Cols-j)
			if whole.Bias != nil {
				p.Bias = whole.Bias[j:]
			}
			simd.Plain.MultiplyPairs(p)
		}
		*p = whole
	}
	return &stand
}

// withTiles is withPairs for a matrix unit.
func withTiles(t *testing.T, set *simd.Set) *simd.Set {
	stand := *set
	stand.Tiles = cmp.Or(set.Tiles, simd.PlainTiles)
	if err := stand.Tiles.Claim(); err != nil {
		t.Fatal(err)
	}
	return &stand
}

// formsToTest takes the slow stand-in for a matrix unit with the plain set only.
func formsToTest(set *simd.Set) []factorForm {
	if set.Tiles == nil && set != simd.Plain {
		return []factorForm{rounded, paired}
	}
	return []factorForm{rounded, paired, tiled}
}

func bfloat16Fixture(t *testing.T, set *simd.Set, form factorForm, threads int) *fixture {
	p := newProcessor(withTiles(t, withPairs(set)), threads, 0)
	t.Cleanup(func() { p.Close() })
	p.form = form
	f := &fixture{T: t, rng: rand.New(rand.NewPCG(1, 2)), stream: newStream(p)}
	for _, w := range f.stream.workers {
		for _, room := range []*scratch{&w.a, &w.b, &w.c, &w.converted} {
			*room = slices.Repeat([]float32{math.Float32frombits(math.MaxUint32)}, 1<<18) // A NaN in both halves.
		}
	}
	return f
}

func TestBFloat16Products(t *testing.T) {
	shapes := []linearShape{{4, 0, 4}, {1, 1, 1}, {1, 130, 67}, {7, 17, 9}, {9, 259, 277}, {263, 41, 103}, {70, 128, 64}}
	eachSet(t, func(t *testing.T, set *simd.Set) {
		for _, form := range formsToTest(set) {
			shapes := shapes
			if form == tiled {
				// Each of the three products gets several slices of the depth, or several blocks of B.
				shapes = append(shapes, linearShape{33, 530, 530}, linearShape{545, 35, 3}, linearShape{3, 5, 600})
			}
			for _, shape := range shapes {
				t.Run(fmt.Sprint(form, shape), func(t *testing.T) {
					if one, three := bfloat16Layer(t, set, form, 1, shape), bfloat16Layer(t, set, form, 3, shape); !slices.Equal(one, three) {
						t.Error("1 and 3 threads differ")
					}
				})
			}
		}
	})
}

// bfloat16Layer checks a layer's products, and returns them.
func bfloat16Layer(t *testing.T, set *simd.Set, form factorForm, threads int, s linearShape) []float32 {
	f := bfloat16Fixture(t, set, form, threads)
	x, w, dy := f.random(s.rows*s.in), f.random(s.out*s.in), f.random(s.rows*s.out)
	y, dx, dw, again := f.output(s.rows*s.out), f.output(s.rows*s.in), f.of(make([]float32, s.out*s.in)...), f.output(s.rows*s.out)
	launch(f, kernel.Linear{Y: y, X: x, W: w, Rows: s.rows, In: s.in, Out: s.out})
	launch(f, kernel.LinearGrad{DX: dx, DW: dw, DY: dy, X: x, W: w, Rows: s.rows, In: s.in, Out: s.out})

	element := func(b device.Buffer, rowStep, depthStep int) func(i, k int) float64 {
		values := doubles(b)
		for i, v := range values {
			values[i] = nearestBFloat16(v)
		}
		return func(i, k int) float64 { return values[i*rowStep+k*depthStep] }
	}
	wantY := product(s.rows, s.out, s.in, element(x, s.in, 1), element(w, s.in, 1))
	f.near("Y", y, wantY, sumTolerance(s.in))
	f.near("DX", dx, product(s.rows, s.in, s.out, element(dy, s.out, 1), element(w, 1, s.in)), sumTolerance(s.out))
	f.near("DW", dw, product(s.out, s.in, s.rows, element(dy, 1, s.out), element(x, 1, s.in)), sumTolerance(s.rows))
	if s.in > 0 {
		var weights packed
		weights.fill(f.stream.workers[0], operand{floats(w), s.in, true}, s.in, s.out)
		weights.multiply(f.stream.workers[0], floats(again), floats(x), s.rows)
		f.near("Y from packed weights", again, wantY, sumTolerance(s.in))
		checkBFloat16Epilogue(f, kernel.Linear{X: x, W: w, Rows: s.rows, In: s.in, Out: s.out}, wantY)
	}
	for _, w := range f.stream.workers {
		if slices.ContainsFunc(w.c, func(x float32) bool { return math.Float32bits(x) != math.MaxUint32 }) {
			t.Error("a product has written to the scratch that belongs to its caller")
		}
	}
	results := slices.Concat(floats(y), floats(dx), floats(dw))
	for _, launch := range f.launches {
		if n := leastAllocations(launch); n > 0 {
			t.Errorf("a launch allocates %v times", n)
		}
	}
	return results
}

// checkBFloat16Epilogue runs a layer, whose bare product is known, with its weight as it is and packed.
func checkBFloat16Epilogue(f *fixture, k kernel.Linear, product []float64) {
	k.Epilogue = kernel.Epilogue{Bias: f.random(k.Out), Activation: kernel.ReLU, Residual: f.random(len(product))}
	want := doubles(k.Residual)
	for i := range want {
		want[i] += max(product[i]+float64(floats(k.Bias)[i%k.Out]), 0)
	}
	k.Y = f.output(len(want))
	launch(f, k)
	f.near("Y with an epilogue", k.Y, want, sumTolerance(k.In))

	pack := special.PackWeight{W: k.W, In: k.In, Out: k.Out}
	pack.Packed = f.output(pack.Len())
	launch(f, pack)
	k.W, k.Y = pack.Packed, f.output(len(want))
	launch(f, special.PackedLinear(k))
	f.near("Y of PackedLinear", k.Y, want, sumTolerance(k.In))

	all, last := floats(k.Y), len(want)-k.Out
	k.Y, k.X, k.Residual, k.Rows = f.output(k.Out), k.X.Slice((k.Rows-1)*k.In, k.Rows*k.In), k.Residual.Slice(last, len(want)), 1
	if launch(f, special.PackedLinear(k)); !slices.Equal(floats(k.Y), all[last:]) {
		f.Error("the last row differs on its own")
	}
}

func TestWrongOrRefusedMatrixUnitIsNotUsed(t *testing.T) {
	sets := simd.Supported()
	set := withTiles(t, sets[len(sets)-1])
	if form, err := bfloat16Form(set); form != tiled || err != nil {
		t.Fatalf("a sound unit gives form %d and %v", form, err)
	}
	sound := *set.Tiles
	for fault, spoil := range map[string]func(*simd.TileLoops){
		"no permission": func(l *simd.TileLoops) { l.Claim = func() error { return errors.New("no permission") } },
		"a product of 51x": func(l *simd.TileLoops) {
			l.Multiply = func(p *simd.TileProduct) {
				sound.Multiply(p)
				p.C[(square-1)*p.CStride] += 1e-3
			}
		},
		"wrongly": func(l *simd.TileLoops) { l.PackAcross[asA] = l.PackAcross[asB] },
	} {
		set.Tiles = new(sound)
		spoil(set.Tiles)
		if form, err := bfloat16Form(set); form != rounded || err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("%s: got form %d and %v", fault, form, err)
		}
	}
}

func TestWrongPairKernelsAreNotUsed(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set) {
		sound := *withPairs(set)
		sound.Tiles = nil
		if form, err := bfloat16Form(&sound); form != paired || err != nil {
			t.Fatalf("sound kernels give form %d and %v", form, err)
		}
		wrongTile, swapped := sound, sound
		wrongTile.MultiplyPairs = func(p *simd.Product) {
			if sound.MultiplyPairs(p); p.Rows == 11 {
				p.C[0] += 1e-3
			}
		}
		swapped.Pair = func(dst []float32, dstStride int, src []float32, srcStride, rows, cols, _ int) {
			sound.Pair(dst, dstStride, src, srcStride, rows, cols, 0)
		}
		for _, faulty := range []*simd.Set{&wrongTile, &swapped} {
			if form, err := bfloat16Form(faulty); form != rounded || err == nil {
				t.Errorf("faulty kernels give form %d and %v", form, err)
			}
		}
	})
}

func TestBFloat16DeviceSaysHowItComputes(t *testing.T) {
	t.Setenv(setVariable, "plain")
	dev, err := Open(device.Options{Threads: 1, BFloat16Products: true})
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	for _, name := range []string{dev.Name(), dev.Kernels()} {
		if !strings.Contains(name, "bfloat16 emulated") {
			t.Errorf("%q does not mention the emulation", name)
		}
	}
}

func TestBFloat16InstructionTellsKernelsApartOnlyWhereItRuns(t *testing.T) {
	kernels := func(set *simd.Set, form factorForm) string { return (&processor{set: set, form: form}).Kernels() }
	eachSet(t, func(t *testing.T, set *simd.Set) {
		base, err := choose(set.Base, simd.Supported())
		if err != nil || (base != set) != (set.Tiles != nil || set.Name == "avx512bf16") {
			t.Fatalf("the base is %q: %v", set.Base, err)
		}
		for _, form := range []factorForm{unrounded, rounded, paired, tiled} {
			if a, b := kernels(set, form), kernels(base, min(form, rounded)); (a == b) != (form <= rounded) {
				t.Errorf("form %d: the kernels are %q and %q", form, a, b)
			}
		}
	})
}

// An LSTM keeps its state in a worker's scratch across its products.
func TestBFloat16LSTM(t *testing.T) {
	// Two factors are each rounded by up to 2^-8, at every step.
	const tolerance = 2e-2
	eachSet(t, func(t *testing.T, set *simd.Set) {
		for _, form := range formsToTest(set) {
			for _, size := range []struct{ sequences, dim int }{{1, 1}, {5, 13}, {16, 64}, {37, 40}} {
				t.Run(fmt.Sprint(form, size), func(t *testing.T) {
					run := func(threads int) []float32 {
						f, lengths := bfloat16Fixture(t, set, form, threads), make([]int32, size.sequences)
						for i := range lengths {
							lengths[i] = int32(4 - i%3)
						}
						k := f.lstm(lengths, size.dim, 2)
						grad, inputs := special.LSTMGrad{Previous: f.output(k.Y.Len()), DY: f.random(k.Y.Len()), Forward: k}, doubles(k.Gates)
						launch(f, k)
						launch(f, grad)
						y, dInputs, _ := referenceLSTM(k, inputs, doubles(grad.DY))
						f.near("Y", k.Y, y, tolerance)
						f.near("Gates", k.Gates, dInputs, tolerance)
						return slices.Concat(floats(k.Y), floats(k.Gates))
					}
					if !slices.Equal(run(1), run(5)) {
						t.Error("the results differ between 1 and 5 threads")
					}
				})
			}
		}
	})
}
