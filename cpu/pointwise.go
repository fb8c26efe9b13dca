package cpu

import "github.com/gopipe/gopipe/device/kernel"

func checkPointwise(c checker, k kernel.Pointwise) checker {
	return c.floats("Y", k.Y, k.Rows, k.Cols).floats("X", k.X, k.Rows, k.Cols).epilogue(k.Epilogue, k.Rows, k.Cols)
}

func pointwise(s *stream, k kernel.Pointwise) {
	split(s, k, k.Rows, k.Cols, func(w *worker, k *kernel.Pointwise, from, to int) {
		for top := from; top < to; top += rowsPerPiece(k.Cols) {
			b := wholeRows(top, min(top+rowsPerPiece(k.Cols), to), k.Cols)
			y, x := b.of(floats(k.Y)), b.of(floats(k.X))
			between := y
			if !k.Residual.IsNone() {
				between = w.a.take(rowsPerPiece(k.Cols) * k.Cols)
			}
			if !k.Bias.IsNone() {
				for i := range b.bottom - top {
					w.Add(row(between, i, k.Cols), row(x, i, k.Cols), floats(k.Bias))
				}
				x = between
			}
			applyEpilogue(w, &k.Epilogue, &b, y, between, x)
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
			sums, first, end := k.bias.begin(chunk)
			for top := first; top < end; top += rowsPerPiece(k.Cols) {
				b := wholeRows(top, min(top+rowsPerPiece(k.Cols), end), k.Cols)
				if g := k.runBlock(w, &b); !k.DBias.IsNone() {
					w.AddRows(sums, g, b.bottom-top)
				}
			}
		}
	})
	if !k.DBias.IsNone() {
		dBias := floats(k.DBias)[:k.Cols]
		s.set.Add(dBias, dBias, bias.total(s.set))
	}
}

// runBlock updates some whole rows of DX and returns those rows of g.
func (k *pointwiseGradJob) runBlock(w *worker, b *block) []float32 {
	var dx []float32
	if !k.DX.IsNone() {
		dx = b.of(floats(k.DX))
	}
	g, between := b.of(floats(k.DY)), dx
	if dx == nil || k.Accumulate {
		between = w.a.take(rowsPerPiece(k.Cols) * k.Cols)[:len(g)]
	}
	if k.Dropout.Rate != 0 {
		applyDropout(w, &k.Dropout, b, between, g)
		g = between
	}
	if k.Activation != kernel.Identity {
		w.Slope[k.Activation](between, g, b.of(floats(k.At)))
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
