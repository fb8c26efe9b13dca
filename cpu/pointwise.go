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

func isEmpty(e *kernel.Epilogue) bool {
	return e.Bias.IsNone() && e.Activation == kernel.Identity && e.Dropout.Rate == 0 && e.Residual.IsNone()
}

// applyEpilogue maps x, which begins at (i, left) of a matrix cols wide, to y. Steps before the
// residual go to between, which may be y unless y is the residual.
func applyEpilogue(w *worker, e *kernel.Epilogue, y, between, x []float32, i, left, cols int) {
	if !e.Bias.IsNone() {
		w.Add(between, x, floats(e.Bias)[left:])
		x = between
	}
	if e.Activation != kernel.Identity {
		w.Activate[e.Activation](between, x)
		x = between
	}
	if e.Dropout.Rate != 0 {
		applyDropout(w, &e.Dropout, between, x, i, left)
		x = between
	}
	if !e.Residual.IsNone() {
		w.Add(y, x, floats(e.Residual)[i*cols+left:])
	} else if &x[0] != &y[0] {
		copy(y, x)
	}
}

func applyDropout(w *worker, d *kernel.Dropout, y, x []float32, i, left int) {
	w.Dropout(y, x, d.RowKey(ints(d.Sequence)[i], ints(d.Position)[i]), uint32(left), d.Threshold(), d.Scale())
}

func checkPointwise(c checker, k kernel.Pointwise) checker {
	return c.floats("Y", k.Y, k.Rows, k.Cols).floats("X", k.X, k.Rows, k.Cols).epilogue(k.Epilogue, k.Rows, k.Cols)
}

func pointwise(s *stream, k kernel.Pointwise) {
	split(s, k, k.Rows, k.Cols, func(w *worker, k *kernel.Pointwise, from, to int) {
		for i := from; i < to; i++ {
			y := row(floats(k.Y), i, k.Cols)
			between := y
			if !k.Residual.IsNone() {
				between = w.a.take(k.Cols)
			}
			applyEpilogue(w, &k.Epilogue, y, between, row(floats(k.X), i, k.Cols), i, 0, k.Cols)
		}
	})
}

func checkPointwiseGrad(c checker, k kernel.PointwiseGrad) checker {
	c = c.floats("DY", k.DY, k.Rows, k.Cols).optional("DX", k.DX, k.Rows, k.Cols).optional("DBias", k.DBias, 1, k.Cols).
		epilogue(kernel.Epilogue{Activation: k.Activation, Dropout: k.Dropout}, k.Rows, k.Cols)
	if k.Activation != kernel.Identity {
		c = c.floats("At", k.At, k.Rows, k.Cols)
	}
	return c
}

type pointwiseGradJob struct {
	kernel.PointwiseGrad
	bias columnSums
}

func pointwiseGrad(s *stream, k kernel.PointwiseGrad) {
	if k.Rows == 0 || k.Cols == 0 {
		return
	}
	bias := s.columnSums(k.Rows, k.Cols)
	split(s, pointwiseGradJob{k, bias}, bias.chunks, bias.chunkCost(), func(w *worker, k *pointwiseGradJob, from, to int) {
		for chunk := from; chunk < to; chunk++ {
			sums, top, bottom := k.bias.begin(chunk)
			for i := top; i < bottom; i++ {
				if g := k.runRow(w, i); !k.DBias.IsNone() {
					w.Add(sums, sums, g)
				}
			}
		}
	})
	if !k.DBias.IsNone() {
		dBias := floats(k.DBias)[:k.Cols]
		s.set.Add(dBias, dBias, bias.total(s.set))
	}
}

// runRow updates row i of DX and returns that row of g.
func (k *pointwiseGradJob) runRow(w *worker, i int) []float32 {
	var dx []float32
	if !k.DX.IsNone() {
		dx = row(floats(k.DX), i, k.Cols)
	}
	g, between := row(floats(k.DY), i, k.Cols), dx
	if dx == nil || k.Accumulate {
		between = w.a.take(k.Cols)
	}
	if k.Dropout.Rate != 0 {
		applyDropout(w, &k.Dropout, between, g, i, 0)
		g = between
	}
	if k.Activation != kernel.Identity {
		w.Slope[k.Activation](between, g, row(floats(k.At), i, k.Cols))
		g = between
	}
	if dx == nil {
		return g
	}
	// Without Accumulate, g belongs in DX. With it, g must outlive a change to a DX that is DY.
	if isDX := &g[0] == &dx[0]; isDX == k.Accumulate {
		copy(between, g)
		g = between
	}
	if k.Accumulate {
		w.Add(dx, dx, g)
	}
	return g
}
