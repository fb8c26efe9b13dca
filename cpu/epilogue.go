package cpu

import (
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

func (c checker) epilogue(e kernel.Epilogue, rows, cols int) checker {
	if e.Activation >= simd.Activations {
		return c.failf("there is no activation %d", e.Activation)
	}
	c = c.optional("Bias", e.Bias, 1, cols).optional("Residual", e.Residual, rows, cols)
	switch d := e.Dropout; {
	case d.Rate == 0:
		return c
	case d.Rate > 0 && d.Rate < 1:
		return c.holds("Dropout.Sequence", d.Sequence, device.Int32, rows, 1).holds("Dropout.Position", d.Position, device.Int32, rows, 1)
	default:
		return c.failf("Dropout.Rate is %v: it must be at least 0 and below 1", d.Rate)
	}
}

// block is some rows of a dense matrix that is stride wide, from column left up to right.
type block struct{ top, bottom, left, right, stride int }

func wholeRows(top, bottom, cols int) block { return block{top, bottom, 0, cols, cols} }

// of returns the elements of matrix from the block's first to its last.
func (b *block) of(matrix []float32) []float32 {
	return matrix[b.top*b.stride+b.left : (b.bottom-1)*b.stride+b.right]
}

// runs returns the number and length of the block's stretches of adjoining elements.
func (b *block) runs() (count, length int) {
	if b.right-b.left == b.stride {
		return 1, (b.bottom - b.top) * b.stride
	}
	return b.bottom - b.top, b.right - b.left
}

// applyEpilogue maps x, to which the bias has been added, to y; each is what b.of returns.
// Steps before the residual go to between, which may be y unless y is the residual.
func applyEpilogue(w *worker, e *kernel.Epilogue, b *block, y, between, x []float32) {
	runs, length := b.runs()
	if e.Activation != kernel.Identity {
		for i := range runs {
			w.Activate[e.Activation](between[i*b.stride:][:length], x[i*b.stride:])
		}
		x = between
	}
	if e.Dropout.Rate != 0 {
		applyDropout(w, &e.Dropout, b, between, x)
		x = between
	}
	switch {
	case !e.Residual.IsNone():
		residual := b.of(floats(e.Residual))
		for i := range runs {
			w.Add(y[i*b.stride:][:length], x[i*b.stride:], residual[i*b.stride:])
		}
	case &x[0] != &y[0]:
		for i := range runs {
			copy(y[i*b.stride:][:length], x[i*b.stride:])
		}
	}
}

func applyInPlace(w *worker, e *kernel.Epilogue, b *block, y []float32) {
	applyEpilogue(w, e, b, y, y, y)
}

func applyDropout(w *worker, d *kernel.Dropout, b *block, y, x []float32) {
	keys, sequence, position := w.rowKeys[:b.bottom-b.top], ints(d.Sequence)[b.top:], ints(d.Position)[b.top:]
	for i := range keys {
		keys[i] = d.RowKey(sequence[i], position[i])
	}
	w.Dropout(keys, y, x, b.stride, b.right-b.left, uint32(b.left), d.Threshold(), d.Scale())
}
