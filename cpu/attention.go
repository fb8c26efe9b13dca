package cpu

import (
	"math"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device/kernel"
)

// Scores are held as (keys, queries). A vector then spans queries, and a softmax needs no sum
// across its lanes, which would dominate on short sequences.
const (
	// queryBlock is a multiple of simd.Group.
	queryBlock = 32
	keyBlock   = 96
)

var minusInfinity = float32(math.Inf(-1))

func attention(s *stream, k kernel.Attention) {
	split(s, k, attentionCost(&k), 1, func(w *worker, k *kernel.Attention, from, to int) {
		scale, y := headScale(k.HeadDim), kernel.Strided{Data: k.Y, Stride: k.Heads * k.HeadDim}
		eachHead(k, from, to, func(h heads) {
			switch {
			case h.keys == 0:
				h.clear(&y, h.firstQuery, h.queries)
				for i := range h.queries * h.count {
					floats(k.LogSum)[(h.firstQuery+i/h.count)*k.Heads+h.first+i%h.count] = minusInfinity
				}
			case h.queries == 1:
				attendOnce(w, k, &h, h.view(&y, h.firstQuery), scale)
			case h.queries > 1:
				attend(w, k, &h, h.view(&y, h.firstQuery), scale)
			}
		})
	})
}

func headScale(dim int) float32 { return float32(1 / math.Sqrt(float64(dim))) }

// attend takes a block of queries at a time against all their keys, so memory is linear in the keys.
// The heads' scores lie side by side.
func attend(w *worker, k *kernel.Attention, h *heads, y view, scale float32) {
	q, keys, values := h.view(&k.Q, h.firstQuery), h.view(&k.K, h.firstKey), h.view(&k.V, h.firstKey)
	for top := 0; top < h.queries; top += queryBlock {
		count := min(queryBlock, h.queries-top)
		width, seen := roundUp(count, simd.Group), h.keysSeen(k.Causal, top+count-1)
		across := h.count * width
		small := w.a.take((h.dim + 1) * across)
		logSums, qT := small[:across], newView(small[across:], width, h.dim*width)
		scores := newView(w.b.take(seen*across), across, width)

		w.Transpose(qT.data, width, q.from(top).data, int(q.stride), count, h.count*h.dim)
		w.times(h, scores, keys, qT, seen, width, h.dim, false)
		w.SoftmaxColumns(w.describeScores(scores, logSums, seen, h.keysSeen(k.Causal, top), scale))
		for key := 0; key < seen; key += keyBlock {
			w.transposedTimes(h, y.from(top), scores.from(key), values.from(key), count, h.dim, min(keyBlock, seen-key), key > 0)
		}
		stored := floats(k.LogSum)[(h.firstQuery+top)*k.Heads+h.first:]
		for i := range h.count {
			spread(stored[i:], k.Heads, logSums[i*width:][:count])
		}
	}
}

// attendOnce serves one head with a lone query, which would leave all lanes but one idle.
func attendOnce(w *worker, k *kernel.Attention, h *heads, y view, scale float32) {
	keys, scores := h.view(&k.K, h.firstKey), w.b.take(h.keys)
	w.Dots(scores, keys.data, int(keys.stride), h.view(&k.Q, h.firstQuery).data, 0, h.dim)
	w.Scale(scores, scores, scale)
	top := w.Max(scores)
	total := w.ExpSum(scores, scores, top)
	w.times(h, y, newView(scores, h.keys, 0), h.view(&k.V, h.firstKey), 1, h.dim, h.keys, false)
	w.Scale(y.data[:h.dim], y.data, 1/total)
	floats(k.LogSum)[h.firstQuery*k.Heads+h.first] = top + float32(math.Log(float64(total)))
}

func attentionGrad(s *stream, k kernel.AttentionGrad) {
	split(s, k, attentionCost(&k.Forward), 2, func(w *worker, k *kernel.AttentionGrad, from, to int) {
		scale := headScale(k.Forward.HeadDim)
		eachHead(&k.Forward, from, to, func(h heads) {
			if h.queries > 0 && h.keys > 0 {
				attendGrad(w, k, &h, scale)
				return
			}
			h.clear(&k.DQ, h.firstQuery, h.queries)
			h.clear(&k.DK, h.firstKey, h.keys)
			h.clear(&k.DV, h.firstKey, h.keys)
		})
	})
}

// attendGrad recomputes the probabilities a tile at a time. It starts with the last queries, which
// see every key and so overwrite all of DK and DV.
func attendGrad(w *worker, k *kernel.AttentionGrad, h *heads, scale float32) {
	f, dense := &k.Forward, k.Forward.Heads*k.Forward.HeadDim
	keys, values := h.view(&f.K, h.firstKey), h.view(&f.V, h.firstKey)
	dKeys, dValues := h.view(&k.DK, h.firstKey), h.view(&k.DV, h.firstKey)
	last := (h.queries - 1) / queryBlock * queryBlock
	for top := last; top >= 0; top -= queryBlock {
		first, count := h.firstQuery+top, min(queryBlock, h.queries-top)
		q, dq, corner := h.view(&f.Q, first), h.view(&k.DQ, first), first*dense+h.first*h.dim
		dy := newView(floats(k.DY)[corner:], dense, h.dim)
		width, seen := roundUp(count, simd.Group), h.keysSeen(f.Causal, top+count-1)
		across := h.count * width
		tile := min(keyBlock, seen) * across
		small, tiles := w.a.take(2*(h.dim+1)*across), w.b.take(2*tile)
		qT, dyT := newView(small[2*across:], width, h.dim*width), newView(small[(2+h.dim)*across:], width, h.dim*width)
		scores, grads := newView(tiles, across, width), newView(tiles[tile:], across, width)

		w.Transpose(qT.data, width, q.data, int(q.stride), count, h.count*h.dim)
		w.Transpose(dyT.data, width, dy.data, dense, count, h.count*h.dim)
		clear(small[:2*across])
		logSums, dots, stored := small[:across], small[across:2*across], floats(f.LogSum)[first*f.Heads+h.first:]
		for i := range h.count {
			collect(logSums[i*width:][:count], stored[i:], f.Heads)
			// Even where one tile has all the keys, these come from Y: a GPU's is rounded, and doctor compares the two.
			w.Dots(dots[i*width:][:count], floats(f.Y)[corner+i*h.dim:], dense, dy.data[i*h.dim:], dense, h.dim)
		}
		for key := 0; key < seen; key += keyBlock {
			n := min(keyBlock, seen-key)
			w.times(h, scores, keys.from(key), qT, n, width, h.dim, false)
			w.times(h, grads, values.from(key), dyT, n, width, h.dim, false)
			w.SoftmaxColumnsGrad(w.describeScores(scores, logSums, n, h.keysSeen(f.Causal, top)-key, scale), grads.data, dots)
			w.times(h, dValues.from(key), scores, dy, n, h.dim, count, top != last)
			w.times(h, dKeys.from(key), grads, q, n, h.dim, count, top != last)
			w.transposedTimes(h, dq, grads, keys.from(key), count, h.dim, n, key > 0)
		}
	}
}

func (h *heads) keysSeen(causal bool, query int) int {
	if causal {
		return query + 1 + h.keys - h.queries
	}
	return h.keys
}

// times stores each head's a b in c (rows, cols), or adds it, without packing.
func (w *worker) times(h *heads, c, a, b view, rows, cols, depth int, add bool) {
	p := w.describe(h, c, a, b)
	p.AStride, p.AStep, p.Rows, p.Cols, p.Depth, p.Add = int(a.stride), 1, rows, cols, depth, add
	w.Multiply(p)
}

// transposedTimes is times for aᵀ b.
func (w *worker) transposedTimes(h *heads, c, a, b view, rows, cols, depth int, add bool) {
	p := w.describe(h, c, a, b)
	p.AStride, p.AStep, p.Rows, p.Cols, p.Depth, p.Add = 1, int(a.stride), rows, cols, depth, add
	w.Multiply(p)
}

func (w *worker) describe(h *heads, c, a, b view) *simd.Product {
	p := &w.product
	p.C, p.A, p.B, p.Bias, p.Ahead = c.data, a.data, b.data, nil, nil
	p.CStride, p.BStep, p.BPanel = int(c.stride), int(b.stride), w.Panel
	p.More, p.CNext, p.ANext, p.BNext = h.count-1, int(c.next), int(a.next), int(b.next)
	return p
}

func (w *worker) describeScores(scores view, logSums []float32, rows, seen int, scale float32) *simd.Scores {
	s := &w.scores
	s.Values, s.LogSums, s.Rows, s.Seen, s.Period, s.Scale = scores.data, logSums, rows, int32(seen), scores.next, scale
	return s
}
