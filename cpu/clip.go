package cpu

import (
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

func init() {
	builtIn("clip", checkClip, clip, device.Float32)
	builtIn("squares", checkSquares, squares, device.Float32)
	builtIn("clip_by_squares", checkClipBySquares, clipBySquares, device.Float32)
}

const mostLossScale = 1 << 24

func checkClip(c checker, k kernel.Clip) checker {
	return c.floats("State", k.State, 1, kernel.ClipStateLen).floats("Grads", k.Grads, k.Grads.Len(), 1)
}

func clip(s *stream, k kernel.Clip) {
	sums := device.HostBuffer(device.Int64, kept[[special.Chunks]int64](s)[:])
	squares(s, special.Squares{Sums: sums, X: k.Grads, To: special.Chunks})
	clipBySquares(s, special.ClipBySquares{Clip: k, Sums: sums})
}

func checkSquares(c checker, k special.Squares) checker {
	if k.From < 0 || k.From > k.To || k.To > special.Chunks {
		return c.failf("there are no chunks from %d up to %d among %d", k.From, k.To, special.Chunks)
	}
	return c.holds("Sums", k.Sums, device.Int64, special.Chunks, 1).floats("X", k.X, k.X.Len(), 1)
}

func squares(s *stream, k special.Squares) {
	clear(device.Values[int64](k.Sums)[:special.Chunks])
	split(s, k, k.To-k.From, ceilDiv(k.X.Len(), special.Chunks), func(w *worker, k *special.Squares, from, to int) {
		for i, x := k.From+from, floats(k.X); i < k.From+to; i++ {
			sum := w.SumSquares(x[special.ChunkStart(len(x), i):special.ChunkStart(len(x), i+1)])
			device.Values[int64](k.Sums)[i] = int64(math.Float64bits(sum))
		}
	})
}

func checkClipBySquares(c checker, k special.ClipBySquares) checker {
	return checkClip(c, k.Clip).holds("Sums", k.Sums, device.Int64, special.Chunks, 1)
}

func clipBySquares(_ *stream, k special.ClipBySquares) {
	var total float64
	for _, sum := range device.Values[int64](k.Sums)[:special.Chunks] {
		total += math.Float64frombits(uint64(sum))
	}
	state := floats(k.State)
	lossScale := state[kernel.ClipLossScale]
	norm := float32(math.Sqrt(total) / float64(lossScale))
	factor := float32(1)
	if k.MaxNorm != 0 {
		factor = min(1, k.MaxNorm/(norm+1e-6))
	}
	skip := math.IsNaN(float64(norm)) || math.IsInf(float64(norm), 0)
	state[kernel.ClipNorm], state[kernel.ClipFactor], state[kernel.ClipSkip] = norm, factor/lossScale, 0
	if skip {
		state[kernel.ClipSkip] = 1
	}
	switch {
	case k.GrowAfter <= 0:
	case skip:
		state[kernel.ClipLossScale], state[kernel.ClipGoodSteps] = max(lossScale/2, 1), 0
	case int(state[kernel.ClipGoodSteps])+1 >= k.GrowAfter:
		state[kernel.ClipLossScale], state[kernel.ClipGoodSteps] = min(lossScale*2, mostLossScale), 0
	default:
		state[kernel.ClipGoodSteps]++
	}
}
