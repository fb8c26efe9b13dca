package cpu

import (
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

// Half of a ReLU's outputs are zeros at first, and three quarters or more in a trained Transformer. Five of a
// feed-forward part's six products can skip them. The hidden values are kept as dense blocks of (Rows, side).

const feedForwardName, feedForwardGradName = "feed_forward", "feed_forward_grad"

func init() {
	builtIn(feedForwardName, checkFeedForward, feedForward, device.Float32)
	builtIn(feedForwardGradName, checkFeedForwardGrad, feedForwardGrad, device.Float32)
}

func (c checker) feedForwardShape(rows, secondRows, in, hidden, secondIn, out int) checker {
	if rows != secondRows || hidden != secondIn {
		return c.failf("First gives (%d, %d) and Second takes (%d, %d): make them equal", rows, hidden, secondRows, secondIn)
	}
	if min(in, hidden, out) < 1 || in%side != 0 || hidden%side != 0 || out%side != 0 {
		return c.failf("the widths are %d, %d and %d: each must be a positive multiple of %d", in, hidden, out, side)
	}
	return c
}

func checkFeedForward(c checker, k special.FeedForward) checker {
	first, second := &k.First, &k.Second
	if first.Activation != kernel.ReLU || !first.Residual.IsNone() {
		return c.failf("First must end in a ReLU, without a Residual")
	}
	return c.feedForwardShape(first.Rows, second.Rows, first.In, first.Out, second.In, second.Out).
		floats("First.X", first.X, first.Rows, first.In).floats("First.W", first.W, first.Out, first.In).
		optional("First.Y", first.Y, first.Rows, first.Out).epilogue(first.Epilogue, first.Rows, first.Out).
		floats("Second.W", second.W, second.Out, second.In).floats("Second.Y", second.Y, second.Rows, second.Out).
		epilogue(second.Epilogue, second.Rows, second.Out)
}

// mostBandRows lets a band's narrow matrices stay in the second-level cache through all hidden units.
func mostBandRows(narrowCols int) int { return max(160<<10/narrowCols, 2*side) }

// eachBand cuts rows into even bands.
func eachBand(from, to, narrowCols int, visit func(top, bottom int)) {
	bands := ceilDiv(to-from, mostBandRows(narrowCols))
	for i := range bands {
		visit(from+cut(to-from, i, bands), from+cut(to-from, i+1, bands))
	}
}

func feedForward(s *stream, k special.FeedForward) {
	cost := k.First.Out * ceilDiv(k.First.In+k.Second.Out, productsPerElement)
	split(s, k, ceilDiv(k.First.Rows, simd.StripRows), simd.StripRows*cost, func(w *worker, k *special.FeedForward, from, to int) {
		eachBand(from*simd.StripRows, min(to*simd.StripRows, k.First.Rows), k.First.In+k.Second.Out, func(top, bottom int) {
			feedBand(w, k, top, bottom)
		})
	})
}

func feedBand(w *worker, k *special.FeedForward, top, bottom int) {
	first, second, rows := &k.First, &k.Second, bottom-top
	x, _ := w.convertRows(floats(first.X)[top*first.In:], first.In, rows, first.In)
	y := floats(second.Y)[top*second.Out : bottom*second.Out]
	if second.Bias.IsNone() {
		clear(y)
	}
	for i := 0; i < rows && !second.Bias.IsNone(); i++ {
		copy(row(y, i, second.Out), floats(second.Bias))
	}
	hidden := sparseRows{marks: w.marks.take(rows)}
	for unit := 0; unit < first.Out; unit += side {
		if first.Y.IsNone() {
			hidden.values = w.c.take(rows * side)
		} else {
			hidden.values = floats(first.Y)[unit*first.Rows+top*side:]
		}
		panels, weight := floats(first.W)[unit*first.In:], w.slabsIn(floats(second.W)[unit*second.Out:], side, second.Out)
		if w.leaveLayer(); k.Packed {
			w.own.Add(weight.data[:side*second.Out], 0)
		} else {
			w.own.AddColumns(floats(second.W)[unit:], second.In, second.Out, 0)
		}
		if w.own.Add(panels[side*first.In:min(2*side, first.Out-unit)*first.In], 0); !k.Packed {
			panels, weight.data = w.a.take(side*first.In), w.b.take(side*second.Out)
			(&operand{floats(first.W), first.In, true}).pack(w, panels, unit, side, 0, first.In)
		}
		rectify(w, first, hidden, x, panels, top, unit)
		if !k.Packed {
			packSparse(w, weight, floats(second.W)[unit:], second.In, second.Out)
		}
		w.eachSlab(&w.MultiplySparse, hidden, weight, y, second.Out)
	}
	for i, height := top, rowsPerPiece(second.Out); i < bottom; i += height {
		done := wholeRows(i, min(i+height, bottom), second.Out)
		applyInPlace(w, &second.Epilogue, &done, done.of(floats(second.Y)))
	}
}

// rectify computes and marks the hidden units from unit on, for the rows x that begin at top.
func rectify(w *worker, first *kernel.Linear, hidden sparseRows, x, panels []float32, top, unit int) {
	p := &w.product
	*p = simd.Product{B: panels, BStep: w.Panel, BPanel: first.In * w.Panel, CStride: side, AStride: first.In, AStep: 1, Cols: side}
	if !first.Bias.IsNone() {
		p.Bias = floats(first.Bias)[unit:]
	}
	for i, rows := 0, len(hidden.marks); i < rows; i += p.Rows {
		p.Rows = nextBand(rows-i, bandRows(side))
		p.C, p.A = hidden.values[i*side:][:p.Rows*side], x[i*first.In:]
		w.multiplyConverted(first.In)
		applyInPlace(w, &first.Epilogue, &block{top + i, top + i + p.Rows, unit, unit + side, side}, p.C)
		w.roundFactor(p.C)
		w.MarkNonZeros(hidden.marks[i:i+p.Rows], p.C)
	}
}
