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
		scale, y := scoreScale(k), kernel.Strided{Data: k.Y, Stride: k.Heads * k.HeadDim}
		eachHead(k, from, to, func(h head) {
			switch {
			case h.keys == 0:
				h.clear(y, h.firstQuery, h.queries)
				for i := range h.queries {
					floats(k.LogSum)[(h.firstQuery+i)*k.Heads+h.index] = minusInfinity
				}
			case h.queries == 1:
				attendOnce(w, k, &h, h.view(y, h.firstQuery), scale)
			case h.queries > 1:
				attend(w, k, &h, h.view(y, h.firstQuery), scale)
			}
		})
	})
}

func scoreScale(k *kernel.Attention) float32 { return float32(1 / math.Sqrt(float64(k.HeadDim))) }

// attend takes a block of queries at a time against all their keys, so memory is linear in the keys.
func attend(w *worker, k *kernel.Attention, h *head, y view, scale float32) {
	q, keys, values := h.view(k.Q, h.firstQuery), h.view(k.K, h.firstKey), h.view(k.V, h.firstKey)
	for top := 0; top < h.queries; top += queryBlock {
		count := min(queryBlock, h.queries-top)
		width, seen := roundUp(count, simd.Group), h.keysSeen(k.Causal, top+count-1)
		small := w.a.take((h.dim + 1) * width)
		logSums, qT := small[:width], view{small[width:], width}
		scores := view{w.b.take(seen * width), width}

		w.Transpose(qT.data, width, q.from(top).data, q.stride, count, h.dim)
		w.times(scores, keys, qT, seen, width, h.dim, false)
		if k.Causal {
			h.hideFuture(scores, 0, seen, top)
		}
		w.SoftmaxColumns(logSums, scores.data, seen, scale)
		for key := 0; key < seen; key += keyBlock {
			w.transposedTimes(y.from(top), scores.from(key), values.from(key), count, h.dim, min(keyBlock, seen-key), key > 0)
		}
		stored := floats(k.LogSum)[(h.firstQuery+top)*k.Heads+h.index:]
		for i, logSum := range logSums[:count] {
			stored[i*k.Heads] = logSum
		}
	}
}

// attendOnce serves decoding, where a lone query would leave all lanes but one idle.
func attendOnce(w *worker, k *kernel.Attention, h *head, y view, scale float32) {
	keys, scores := h.view(k.K, h.firstKey), w.b.take(h.keys)
	w.Dots(scores, keys.data, keys.stride, h.view(k.Q, h.firstQuery).data, 0, h.dim)
	w.Scale(scores, scores, scale)
	top := w.Max(scores)
	total := w.ExpSum(scores, scores, top)
	w.times(y, view{scores, h.keys}, h.view(k.V, h.firstKey), 1, h.dim, h.keys, false)
	w.Scale(y.data[:h.dim], y.data, 1/total)
	floats(k.LogSum)[h.firstQuery*k.Heads+h.index] = top + float32(math.Log(float64(total)))
}

func attentionGrad(s *stream, k kernel.AttentionGrad) {
	split(s, k, attentionCost(&k.Forward), 2, func(w *worker, k *kernel.AttentionGrad, from, to int) {
		scale := scoreScale(&k.Forward)
		eachHead(&k.Forward, from, to, func(h head) {
			if h.queries > 0 && h.keys > 0 {
				attendGrad(w, k, &h, scale)
				return
			}
			h.clear(k.DQ, h.firstQuery, h.queries)
			h.clear(k.DK, h.firstKey, h.keys)
			h.clear(k.DV, h.firstKey, h.keys)
		})
	})
}

// attendGrad recomputes the probabilities a tile at a time. It starts with the last queries, which
// see every key and so overwrite all of DK and DV.
func attendGrad(w *worker, k *kernel.AttentionGrad, h *head, scale float32) {
	f, dense := &k.Forward, k.Forward.Heads*k.Forward.HeadDim
	keys, values := h.view(f.K, h.firstKey), h.view(f.V, h.firstKey)
	dKeys, dValues := h.view(k.DK, h.firstKey), h.view(k.DV, h.firstKey)
	last := (h.queries - 1) / queryBlock * queryBlock
	for top := last; top >= 0; top -= queryBlock {
		first, count := h.firstQuery+top, min(queryBlock, h.queries-top)
		q, dq := h.view(f.Q, first), h.view(k.DQ, first)
		y, dy := h.view(kernel.Strided{Data: f.Y, Stride: dense}, first), h.view(kernel.Strided{Data: k.DY, Stride: dense}, first)
		width, seen := roundUp(count, simd.Group), h.keysSeen(f.Causal, top+count-1)
		small, tiles := w.a.take(2*(h.dim+1)*width), w.b.take(2*keyBlock*width)
		logSums, dots := small[:width], small[width:2*width]
		qT, dyT := view{small[2*width:], width}, view{small[(2+h.dim)*width:], width}
		scores, grads := view{tiles, width}, view{tiles[keyBlock*width:], width}

		w.Transpose(qT.data, width, q.data, q.stride, count, h.dim)
		w.Transpose(dyT.data, width, dy.data, dense, count, h.dim)
		clear(small[:2*width])
		w.Dots(dots[:count], y.data, dense, dy.data, dense, h.dim)
		stored := floats(f.LogSum)[first*f.Heads+h.index:]
		for i := range count {
			logSums[i] = stored[i*f.Heads]
		}
		for key := 0; key < seen; key += keyBlock {
			n := min(keyBlock, seen-key)
			w.times(scores, keys.from(key), qT, n, width, h.dim, false)
			w.times(grads, values.from(key), dyT, n, width, h.dim, false)
			if f.Causal {
				h.hideFuture(scores, key, n, top)
			}
			w.SoftmaxColumnsGrad(logSums, dots, scores.data, grads.data, n, scale)
			w.times(dValues.from(key), scores, dy, n, h.dim, count, top != last)
			w.times(dKeys.from(key), grads, q, n, h.dim, count, top != last)
			w.transposedTimes(dq, grads, keys.from(key), count, h.dim, n, key > 0)
		}
	}
}

func (h *head) keysSeen(causal bool, query int) int {
	if causal {
		return query + 1 + h.keys - h.queries
	}
	return h.keys
}

// hideFuture sets to -Inf the scores of n keys, from firstKey on, for the queries that precede them.
func (h *head) hideFuture(scores view, firstKey, n, firstQuery int) {
	seenByAll := h.keysSeen(true, firstQuery)
	for key := max(firstKey, seenByAll); key < firstKey+n; key++ {
		hidden := scores.from(key - firstKey).data[:key-seenByAll+1]
		for i := range hidden {
			hidden[i] = minusInfinity
		}
	}
}

// times stores a b in c (rows, cols), or adds it, without packing.
func (w *worker) times(c, a, b view, rows, cols, depth int, add bool) {
	w.product.AStride, w.product.AStep = a.stride, 1
	w.multiplyViews(c, a, b, rows, cols, depth, add)
}

// transposedTimes is times for aᵀ b.
func (w *worker) transposedTimes(c, a, b view, rows, cols, depth int, add bool) {
	w.product.AStride, w.product.AStep = 1, a.stride
	w.multiplyViews(c, a, b, rows, cols, depth, add)
}

func (w *worker) multiplyViews(c, a, b view, rows, cols, depth int, add bool) {
	p := &w.product
	p.C, p.A, p.B, p.Bias = c.data, a.data, b.data, nil
	p.CStride, p.BStep, p.BPanel = c.stride, b.stride, w.Panel
	p.Rows, p.Cols, p.Depth, p.Add = rows, cols, depth, add
	w.Multiply(p)
}
