package cpu

import (
	"math"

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

// attendEachOnce holds scores as (keys, heads), so that one softmax serves all of a query's heads.
func attendEachOnce(s *stream, k special.AttendOnce) {
	split(s, k, k.Keys.Sequences, max(k.Keys.Longest, 1)*k.Heads*k.HeadDim, func(w *worker, k *special.AttendOnce, from, to int) {
		lanes, scale := roundUp(k.Heads, simd.Group), float32(1/math.Sqrt(float64(k.HeadDim)))
		for i := from; i < to; i++ {
			y := row(floats(k.Y), i, k.Heads*k.HeadDim)
			first, keys := span(&k.Keys, i)
			if keys == 0 {
				clear(y)
				continue
			}
			memory := w.c.take((keys+1)*lanes + keys)
			logSums, scores := memory[:lanes], memory[lanes:][:keys*lanes]
			clear(scores)
			rows := keyRows(k.Index, first, memory[(keys+1)*lanes:])
			w.HeadDots(scores, lanes, floats(k.Q.Data)[i*k.Q.Stride:], floats(k.K.Data), k.K.Stride, rows, k.Heads, k.HeadDim)
			w.scores = simd.Scores{Values: scores, LogSums: logSums, Rows: keys, Seen: int32(keys), Period: simd.Group, Scale: scale}
			w.SoftmaxColumns(&w.scores)
			w.MixHeads(y, scores, lanes, floats(k.V.Data), k.V.Stride, rows, k.Heads, k.HeadDim)
		}
	})
}

// keyRows returns len(room) elements of index from first on, or counts from first in room if there is no index.
func keyRows(index device.Buffer, first int, room []float32) []int32 {
	if !index.IsNone() {
		return ints(index)[first:][:len(room)]
	}
	rows := ints(device.HostBuffer(device.Int32, room))
	for i := range rows {
		rows[i] = int32(first + i)
	}
	return rows
}
