package cpu

import "github.com/gopipe/gopipe/internal/special"

func checkLayerNorm(c checker, k special.LayerNorm) checker {
	return c.floats("Y", k.Y, k.Rows, k.Cols).floats("X", k.X, k.Rows, k.Cols).
		floats("Gain", k.Gain, 1, k.Cols).floats("Bias", k.Bias, 1, k.Cols).floats("Stats", k.Stats, k.Rows, 2)
}

func layerNorm(s *stream, k special.LayerNorm) {
	split(s, k, k.Rows, 2*k.Cols, func(w *worker, k *special.LayerNorm, from, to int) {
		for top := from; top < to; top += rowsPerPiece(k.Cols) {
			bottom := min(top+rowsPerPiece(k.Cols), to)
			w.Normalize(floats(k.Stats)[2*top:2*bottom], floats(k.Y)[top*k.Cols:], floats(k.X)[top*k.Cols:],
				floats(k.Gain)[:k.Cols], floats(k.Bias), k.Epsilon)
		}
	})
}

func checkLayerNormGrad(c checker, k special.LayerNormGrad) checker {
	return c.floats("DY", k.DY, k.Rows, k.Cols).floats("X", k.X, k.Rows, k.Cols).optional("DX", k.DX, k.Rows, k.Cols).
		floats("Gain", k.Gain, 1, k.Cols).optional("DGain", k.DGain, 1, k.Cols).optional("DBias", k.DBias, 1, k.Cols).
		floats("Stats", k.Stats, k.Rows, 2)
}

type layerNormGradJob struct {
	special.LayerNormGrad
	// params has the gain's sums, then the bias's.
	params columnSums
}

func layerNormGrad(s *stream, k special.LayerNormGrad) {
	if k.Rows == 0 || k.Cols == 0 {
		return
	}
	params := s.columnSums(k.Rows, 2*k.Cols)
	split(s, layerNormGradJob{k, params}, params.chunks, params.chunkCost(), func(w *worker, k *layerNormGradJob, from, to int) {
		for chunk := from; chunk < to; chunk++ {
			k.runChunk(w, chunk)
		}
	})
	total := params.total(s.set)
	if !k.DGain.IsNone() {
		s.set.Add(floats(k.DGain)[:k.Cols], floats(k.DGain), total)
	}
	if !k.DBias.IsNone() {
		s.set.Add(floats(k.DBias)[:k.Cols], floats(k.DBias), total[k.Cols:])
	}
}

func (k *layerNormGradJob) runChunk(w *worker, chunk int) {
	sums, from, to := k.params.begin(chunk)
	for top := from; top < to; top += rowsPerPiece(k.Cols) {
		bottom := min(top+rowsPerPiece(k.Cols), to)
		dx := w.a.take(rowsPerPiece(k.Cols) * k.Cols)
		if !k.DX.IsNone() {
			dx = floats(k.DX)[top*k.Cols:]
		}
		w.NormalizeGrad(floats(k.Stats)[2*top:2*bottom], dx, sums[:k.Cols], sums[k.Cols:],
			floats(k.DY)[top*k.Cols:], floats(k.X)[top*k.Cols:], floats(k.Gain)[:k.Cols], w.b.take(2*mostPieceRows), k.Accumulate)
	}
}
