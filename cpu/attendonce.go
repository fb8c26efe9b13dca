package cpu

import (
	"slices"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
)

func init() { builtIn("attend_once", checkAttendOnce, attendEachOnce, device.Float32) }

func checkAttendOnce(c checker, k special.AttendOnce) checker {
	if k.Heads < 0 || k.HeadDim < 0 {
		return c.failf("there cannot be %d heads of %d", k.Heads, k.HeadDim)
	}
	c, reached := c.extent("Keys", k.Keys)
	if !k.Index.IsNone() {
		c = c.ids("Index", k.Index, reached, k.KeyRows)
	} else if reached > k.KeyRows {
		return c.failf("Keys reaches %d rows, and KeyRows is %d", reached, k.KeyRows)
	}
	queries, width := k.Keys.Sequences, k.Heads*k.HeadDim
	return c.floats("Y", k.Y, queries, width).strided("Q", k.Q, device.Float32, queries, width).
		strided("K", k.K, device.Float32, k.KeyRows, width).strided("V", k.V, device.Float32, k.KeyRows, width)
}

// attendEachOnce holds scores as (keys, queries, heads), so that one softmax serves all heads of a few queries.
// A query with fewer keys than the others has -Inf for the rest, which changes none of its bits.
func attendEachOnce(s *stream, k special.AttendOnce) {
	split(s, k, k.Keys.Sequences, max(k.Keys.Longest, 1)*k.Heads*k.HeadDim, func(w *worker, k *special.AttendOnce, from, to int) {
		together := max(lineFloats/k.Heads, 1)
		for first := from; first < to; first += together {
			attendTogether(w, k, first, min(first+together, to))
		}
	})
}

func attendTogether(w *worker, k *special.AttendOnce, from, to int) {
	starts, lengths := ints(k.Keys.Starts)[from:to], ints(k.Keys.Lengths)[from:to]
	lanes, longest, width := roundUp(len(lengths)*k.Heads, lineFloats), int(slices.Max(lengths)), k.Heads*k.HeadDim
	y := floats(k.Y)[from*width : to*width]
	if longest == 0 {
		clear(y)
		return
	}
	memory := w.c.take((longest+1)*lanes + longest)
	logSums, scores, counting := memory[:lanes], memory[lanes:][:longest*lanes], ints(device.HostBuffer(device.Int32, memory[(longest+1)*lanes:]))
	for i := range counting {
		counting[i] = int32(i)
	}
	clear(scores)
	index := ints(k.Index)
	// keyRows returns the rows of a query's keys, counted from the row first.
	keyRows := func(query int) (first int, rows []int32) {
		switch {
		case lengths[query] == 0:
			return 0, nil
		case index == nil:
			return int(starts[query]), counting[:lengths[query]]
		}
		return 0, index[starts[query]:][:lengths[query]]
	}
	q, keys, values := floats(k.Q.Data), floats(k.K.Data), floats(k.V.Data)
	for query := range lengths {
		first, rows := keyRows(query)
		w.HeadDots(scores[query*k.Heads:], lanes, q[(from+query)*k.Q.Stride:], keys[first*k.K.Stride:], k.K.Stride, rows, k.Heads, k.HeadDim)
		for key := len(rows); key < longest; key++ {
			for head := range k.Heads {
				scores[key*lanes+query*k.Heads+head] = minusInfinity
			}
		}
	}
	w.scores = simd.Scores{Values: scores, LogSums: logSums, Rows: longest, Seen: int32(longest), Period: lineFloats, Scale: headScale(k.HeadDim)}
	w.SoftmaxColumns(&w.scores)
	for query := range lengths {
		first, rows := keyRows(query)
		w.MixHeads(y[query*width:], scores[query*k.Heads:], lanes, values[first*k.V.Stride:], k.V.Stride, rows, k.Heads, k.HeadDim)
	}
}
