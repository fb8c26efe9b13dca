package cpu

import (
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
)

func init() { builtIn("top_k", checkTopK, topK, device.Float32) }

func checkTopK(c checker, k special.TopK) checker {
	if k.K > k.Cols {
		return c.failf("X has %d columns, too few for the best %d", k.Cols, k.K)
	}
	return c.floats("X", k.X, k.Rows, k.Cols).holds("IDs", k.IDs, device.Int32, k.Rows, k.K).floats("LogProbs", k.LogProbs, k.Rows, k.K)
}

func topK(s *stream, k special.TopK) {
	if k.K == 0 {
		return
	}
	split(s, k, k.Rows, 4*k.Cols, func(w *worker, k *special.TopK, from, to int) {
		powers := w.c.take(k.Cols)
		for i := from; i < to; i++ {
			x, ids, best := row(floats(k.X), i, k.Cols), ints(k.IDs)[i*k.K:][:k.K], row(floats(k.LogProbs), i, k.K)
			if k.Cols > mostRanked || !rankAll(w, ids, best, x, powers) {
				selectLargest(w, ids, best, x)
			}
			top := best[0]
			logSum := float32(math.Log(float64(w.ExpSum(powers, x, top))))
			for j := range best {
				best[j] = best[j] - top - logSum
			}
		}
	})
}

// mostRanked is the width up to which comparing all pairs costs less than the branches of a selection.
const mostRanked = 128

// rankAll does what selectLargest does, unless x has equal elements or a NaN.
func rankAll(w *worker, ids []int32, best, x, ranks []float32) (done bool) {
	w.CountAbove(ranks, x)
	if pairs := len(x) * (len(x) - 1) / 2; w.Sum(ranks) != float32(pairs) {
		return false
	}
	var order [mostRanked]uint8
	for col, rank := range ranks {
		order[int(rank)] = uint8(col)
	}
	for i, col := range order[:len(ids)] {
		ids[i], best[i] = int32(col), x[col]
	}
	return true
}

// selectLargest keeps best sorted while it goes through x. Most blocks hold nothing that belongs there, which one vector loop shows.
func selectLargest(w *worker, ids []int32, best, x []float32) {
	const block = 64
	last := len(best) - 1
	insert := func(at, col int, value float32) {
		for ; at > 0 && best[at-1] < value; at-- {
			ids[at], best[at] = ids[at-1], best[at-1]
		}
		ids[at], best[at] = int32(col), value
	}
	for col, value := range x[:len(best)] {
		if math.IsNaN(float64(value)) {
			value = minusInfinity
		}
		insert(col, col, value)
	}
	for first := len(best); first < len(x); first += block {
		some := x[first:min(first+block, len(x))]
		if w.Max(some) <= best[last] {
			continue
		}
		for i, value := range some {
			if value > best[last] {
				insert(last, first+i, value)
			}
		}
	}
}
