package cpu

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/keyed"
	"github.com/gopipe/gopipe/internal/special"
)

func doctor(_ context.Context, w io.Writer) error {
	set, err := chosenSet()
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "cpu: %s, %d cores, %s kernels (%s may be: %s)\n",
		runtime.GOARCH, runtime.GOMAXPROCS(0), set.Name, setVariable, strings.Join(names(simd.Supported()), ", ")); err != nil {
		return err
	}
	if err := checkOnce(set); err != nil {
		return fmt.Errorf("cpu: the %s kernels compute wrongly on this processor (%w), so runs use slower ones: please report it", set.Name, err)
	}
	form, err := bfloat16Form(set)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "cpu: precision bfloat16 uses %s%s\n", set.Name, form.describe()); err != nil {
		return err
	}
	return checkAgainstPlain(set)
}

func checkAgainstPlain(set *simd.Set) error {
	got, err := sampleLayer(set)
	if err != nil {
		return err
	}
	want, err := sampleLayer(simd.Plain)
	if err != nil {
		return err
	}
	for i, x := range want {
		if !(math.Abs(float64(got[i]-x)) <= 1e-3*(1+math.Abs(float64(x)))) {
			return fmt.Errorf("cpu: the %s kernels compute wrongly on this processor (%v for %v): set %s=plain, and report it",
				set.Name, got[i], x, setVariable)
		}
	}
	return nil
}

// sampleLayer chains the main kernels, forward and backward, and returns the results at the chain's end.
func sampleLayer(set *simd.Set) ([]float32, error) {
	const rows, cols, heads = 19, 74, 2
	s, key := newStream(newProcessor(set, 1, 0)), keyed.Key(0)
	defer s.Close()
	random := func(n int) device.Buffer {
		values := make([]float32, n)
		for i := range values {
			key = key.With(1)
			values[i] = float32(key.Uniform() - 0.5)
		}
		return device.HostBuffer(device.Float32, values)
	}
	matrix := func() kernel.Strided { return kernel.Strided{Data: random(rows * cols), Stride: cols} }
	numbers := func(values ...int32) device.Buffer { return device.HostBuffer(device.Int32, values) }
	x, w, normal, hidden, dHidden := matrix().Data, random(cols*cols), matrix().Data, matrix(), matrix()
	layout, zeros := kernel.Layout{Sequences: 2, Rows: rows, Starts: numbers(0, 5), Lengths: numbers(5, rows-5)}, numbers(make([]int32, rows)...)

	norm := special.LayerNorm{Y: normal, X: x, Gain: random(cols), Bias: random(cols), Stats: random(2 * rows), Rows: rows, Cols: cols}
	attend := kernel.Attention{
		Y: matrix().Data, LogSum: random(rows * heads), Q: hidden, K: hidden, V: hidden,
		Queries: layout, Keys: layout, Heads: heads, HeadDim: cols / heads, Causal: true,
	}
	loss := special.CrossEntropy{Losses: random(rows), DLogits: matrix().Data, Logits: attend.Y, Targets: zeros, Rows: rows, Classes: cols, Scale: 100}
	product := kernel.LinearGrad{DX: matrix().Data, DW: random(cols * cols), DY: dHidden.Data, X: normal, W: w, Rows: rows, In: cols, Out: cols}
	normGrad := special.LayerNormGrad{DX: matrix().Data, DY: product.DX, X: x, Gain: norm.Gain, Stats: norm.Stats, Rows: rows, Cols: cols}
	device.Launch(s, norm)
	device.Launch(s, kernel.Linear{Y: hidden.Data, X: normal, W: w, Rows: rows, In: cols, Out: cols, Epilogue: kernel.Epilogue{
		Bias: random(cols), Activation: kernel.GELU, Dropout: kernel.Dropout{Rate: 0.2, Sequence: zeros, Position: zeros}, Residual: x,
	}})
	device.Launch(s, attend)
	device.Launch(s, loss)
	device.Launch(s, kernel.AttentionGrad{DQ: matrix(), DK: dHidden, DV: matrix(), DY: loss.DLogits, Forward: attend})
	device.Launch(s, product)
	device.Launch(s, normGrad)
	return slices.Concat(floats(loss.Losses), floats(product.DW), floats(normGrad.DX)), s.Err()
}
