package cpu

import (
	"math"

	"github.com/gopipe/gopipe/device/kernel"
)

func checkLayerNorm(c checker, k kernel.LayerNorm) checker {
	return c.floats("Y", k.Y, k.Rows, k.Cols).floats("X", k.X, k.Rows, k.Cols).
		floats("Gain", k.Gain, 1, k.Cols).floats("Bias", k.Bias, 1, k.Cols).floats("Stats", k.Stats, k.Rows, 2)
}

func layerNorm(s *stream, k kernel.LayerNorm) {
	split(s, k, k.Rows, 2*k.Cols, func(w *worker, k *kernel.LayerNorm, from, to int) {
		y, x, gain, bias, stats := floats(k.Y), floats(k.X), floats(k.Gain), floats(k.Bias), floats(k.Stats)
		n := float32(k.Cols)
		// Each pass covers a few rows, so that the processor overlaps their long chains of latency.
		const together = 8
		for top := from; top < to; top += together {
			bottom := min(top+together, to)
			for i := top; i < bottom; i++ {
				stats[2*i] = w.Sum(row(x, i, k.Cols)) / n
			}
			for i := top; i < bottom; i++ {
				variance := w.SquaredDistance(row(x, i, k.Cols), stats[2*i]) / n
				stats[2*i+1] = 1 / float32(math.Sqrt(float64(variance+k.Epsilon)))
			}
			for i := top; i < bottom; i++ {
				w.Normalize(row(y, i, k.Cols), row(x, i, k.Cols), gain, bias, stats[2*i], stats[2*i+1])
			}
		}
	})
}

func checkLayerNormGrad(c checker, k kernel.LayerNormGrad) checker {
	return c.floats("DY", k.DY, k.Rows, k.Cols).floats("X", k.X, k.Rows, k.Cols).optional("DX", k.DX, k.Rows, k.Cols).
		floats("Gain", k.Gain, 1, k.Cols).optional("DGain", k.DGain, 1, k.Cols).optional("DBias", k.DBias, 1, k.Cols).
		floats("Stats", k.Stats, k.Rows, 2)
}

type layerNormGradJob struct {
	kernel.LayerNormGrad
	// params has the gain's sums, then the bias's.
	params columnSums
}

func layerNormGrad(s *stream, k kernel.LayerNormGrad) {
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
	sums, top, bottom := k.params.begin(chunk)
	gain, stats, between, n := floats(k.Gain), floats(k.Stats), w.a.take(k.Cols), float32(k.Cols)
	for i := top; i < bottom; i++ {
		dy, x, mean, rstd := row(floats(k.DY), i, k.Cols), row(floats(k.X), i, k.Cols), stats[2*i], stats[2*i+1]
		sum, moment := w.NormalizeSums(sums[:k.Cols], sums[k.Cols:], dy, x, gain, mean, rstd)
		if k.DX.IsNone() {
			continue
		}
		if dx := row(floats(k.DX), i, k.Cols); k.Accumulate {
			w.NormalizeGrad(between, dy, x, gain, mean, rstd, sum/n, moment/n)
			w.Add(dx, dx, between)
		} else {
			w.NormalizeGrad(dx, dy, x, gain, mean, rstd, sum/n, moment/n)
		}
	}
}
