package cpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/keyed"
)

// factorForm is what a device makes of the float32 inputs of a layer's matrix products, while it packs them.
type factorForm uint8

const (
	unrounded factorForm = iota
	// rounded factors are bfloat16 values in float32, for the float32 loops.
	rounded
	// paired factors hold step k of the depth with step k + half of it, for MultiplyPairs.
	paired
	// tiled factors are laid out for a matrix unit.
	tiled
)

// describe ends the name of a device's kernels.
func (f factorForm) describe() string {
	return [...]string{unrounded: "", rounded: ", bfloat16 emulated in float32", paired: ", AVX512-BF16", tiled: ", AMX-BF16"}[f]
}

// stripRows returns the number of rows of C that are best computed together.
func (f factorForm) stripRows() int {
	if f == tiled {
		return square
	}
	return simd.StripRows
}

// bfloat16Form returns the fastest form that set gets right, and why that is rounded if it should not be.
func bfloat16Form(set *simd.Set) (factorForm, error) {
	form := paired
	switch {
	case set.Tiles != nil:
		if err := set.Tiles.Claim(); err != nil {
			return rounded, fmt.Errorf("cpu: %w, so bfloat16 is emulated: allow arch_prctl, or set %s=%s", err, setVariable, set.Base)
		}
		form = tiled
	case set == simd.Plain || set.MultiplyPairs == nil:
		return rounded, nil
	}
	if err := checkForm(set, form); err != nil {
		return rounded, fmt.Errorf("cpu: the %s kernels compute bfloat16 wrongly on this processor (%w), so it is emulated: please report it",
			set.Name, err)
	}
	return form, nil
}

// convert puts src, which is (depth, width), in the worker's form in dst. They may be the same.
func (w *worker) convert(dst []float32, dstStride int, src []float32, srcStride, depth, width int) {
	if w.form == rounded {
		w.Round(dst, dstStride, src, srcStride, depth, width)
		return
	}
	whole := depth / 2
	w.Pair(dst, dstStride, src, srcStride, whole, width, (depth-whole)*srcStride)
	w.Round(dst[whole*dstStride:], dstStride, src[whole*srcStride:], srcStride, depth%2, width)
}

// convertPacked converts, in place, dense blocks of (depth, width).
func (w *worker) convertPacked(blocks []float32, depth, width int) {
	for at := 0; w.form != unrounded && at < len(blocks); at += depth * width {
		w.convert(blocks[at:], width, blocks[at:], width, depth, width)
	}
}

// convertColumns returns a (depth, width) in the worker's form, and its stride. It lasts until the next conversion.
func (w *worker) convertColumns(a []float32, stride, depth, width int) ([]float32, int) {
	if w.form == unrounded {
		return a, stride
	}
	converted := w.converted.take(depth * width)
	w.convert(converted, width, a, stride, depth, width)
	return converted, width
}

// convertRows is convertColumns for a (rows, depth).
func (w *worker) convertRows(a []float32, stride, rows, depth int) ([]float32, int) {
	if w.form == unrounded {
		return a, stride
	}
	converted, whole := w.converted.take(rows*depth), depth/2
	if w.form == rounded {
		w.Round(converted, depth, a, stride, rows, depth)
	} else {
		w.Pair(converted, depth, a, stride, rows, whole, depth-whole)
		w.Round(converted[whole:], depth, a[whole:], stride, rows*(depth%2), 1)
	}
	return converted, depth
}

// multiplyConverted computes w.product, whose factors are in the worker's form, over depth steps.
func (w *worker) multiplyConverted(depth int) {
	if w.product.Ahead = w.ahead(); w.form == paired {
		w.product.Depth = ceilDiv(depth, 2)
		w.MultiplyPairs(&w.product)
		return
	}
	w.product.Depth = depth
	w.Multiply(&w.product)
}

// checkForm compares the set's products in a form with plain rounded ones, through every loop.
func checkForm(set *simd.Set, form factorForm) error {
	const depth, mostCols = 37, 131
	values := make([]float32, mostCols*depth)
	for i := range values {
		values[i] = float32(keyed.Key(0).With(uint64(i)).Uniform() - 0.5)
	}
	workers := [2]*worker{{Set: set, form: form}, {Set: simd.Plain, form: rounded}}
	heights := []int{5, square + 19}
	if form == paired {
		heights = nil
		for rows := range simd.NarrowRows {
			heights = append(heights, 1+rows)
		}
	}
	for _, rows := range heights {
		for _, cols := range []int{7, 16, 29, 48, 61, mostCols} {
			var results [2][]float32
			for i, w := range workers {
				results[i] = sampleProducts(w, values, rows, cols, depth)
			}
			for i, want := range results[1] {
				if got := results[0][i]; !(math.Abs(float64(got-want)) <= 2e-5) {
					return fmt.Errorf("a product of %dx%dx%d has %v for %v", rows, depth, cols, got, want)
				}
			}
		}
	}
	return nil
}

// sampleProducts adds up products that pack each operand in both ways.
func sampleProducts(w *worker, values []float32, rows, cols, depth int) []float32 {
	var weights packed
	c := slices.Repeat([]float32{1}, rows*cols)
	weights.fill(w, operand{values, depth, true}, depth, cols)
	weights.multiply(w, c, values[1:], rows)
	g := gemm{c: c, a: operand{values[2:], rows, true}, b: operand{values, cols, false}, rows: rows, cols: cols, depth: depth, add: true}
	g.epilogue.Bias = device.HostBuffer(device.Float32, values[:cols])
	g.runPart(w, 0, 1)
	return c
}
