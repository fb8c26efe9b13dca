package cpu

import (
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

func checkFeedForwardGrad(c checker, k special.FeedForwardGrad) checker {
	first, second := &k.First, &k.Second
	return c.feedForwardShape(first.Rows, second.Rows, first.In, first.Out, second.In, second.Out).
		floats("First.X", first.X, first.Rows, first.In).floats("First.W", first.W, first.Out, first.In).
		optional("First.DX", first.DX, first.Rows, first.In).optional("First.DW", first.DW, first.Out, first.In).
		floats("Second.X", second.X, second.Rows, second.In).floats("Second.W", second.W, second.Out, second.In).
		floats("Second.DY", second.DY, second.Rows, second.Out).optional("Second.DW", second.DW, second.Out, second.In).
		optional("DBias", k.DBias, 1, first.Out)
}

type feedForwardGradJob struct {
	special.FeedForwardGrad
	// marks has those of the hidden values, in their order.
	marks []uint64
	// alone says that one thread does all, and so can add each block's share of DX while the block is in its cache.
	alone bool
}

// feedForwardGrad shares out the hidden units for the sums over rows, and then the rows for the sums over units.
func feedForwardGrad(s *stream, k special.FeedForwardGrad) {
	first, blocks := &k.First, k.First.Out/side
	cost := first.Rows * side * ceilDiv(first.In+k.Second.Out, productsPerElement)
	job := feedForwardGradJob{k, kept[markScratch](s).take(blocks * first.Rows), s.partsFor(blocks*cost) == 1}
	if !first.Accumulate && !first.DX.IsNone() {
		zero(s, kernel.Zero{Dst: first.DX.Slice(0, first.Rows*first.In)})
	}
	if job.alone {
		split(s, job, 1, 1, func(w *worker, k *feedForwardGradJob, _, _ int) { k.runUnits(w, 0, k.First.Out/side) })
		return
	}
	split(s, job, blocks, cost, func(w *worker, k *feedForwardGradJob, from, to int) { k.runUnits(w, from, to) })
	if first.DX.IsNone() {
		return
	}
	split(s, job, first.Rows, first.Out*ceilDiv(first.In, 2*productsPerElement), func(w *worker, k *feedForwardGradJob, from, to int) {
		eachBand(from, to, k.First.In, func(top, bottom int) {
			for unit := 0; unit < k.First.Out; unit += side {
				k.addToInput(w, top, bottom, unit)
			}
		})
	})
}

func (k *feedForwardGradJob) hidden(top, bottom, unit int) sparseRows {
	at := unit/side*k.First.Rows + top
	return sparseRows{floats(k.Second.X)[at*side:][:(bottom-top)*side], k.marks[at:][:bottom-top]}
}

// runUnits replaces some blocks of the hidden values by their gradients, and adds those of their parameters.
func (k *feedForwardGradJob) runUnits(w *worker, from, to int) {
	first, second := &k.First, &k.Second
	eachBand(0, first.Rows, 2*first.In+second.Out, func(top, bottom int) {
		dy := floats(second.DY)[top*second.Out : bottom*second.Out]
		if w.form != unrounded {
			w.Round(w.converted.take(len(dy)), 0, dy, 0, 1, len(dy))
			dy = w.converted[:len(dy)]
		}
		dySlabs, x := w.asSlabs(&w.a, dy, bottom-top, second.Out), w.asSlabs(&w.c, floats(first.X)[top*first.In:], bottom-top, first.In)
		for unit := from * side; unit < to*side; unit += side {
			w.leaveLayer()
			if unit == from*side {
				k.expect(w, top, bottom, unit)
				w.own.Add(x.data[:x.rows*first.In], 0)
			}
			if unit+side < to*side {
				k.expect(w, top, bottom, unit+side)
			}
			k.runBlock(w, k.hidden(top, bottom, unit), dy, dySlabs, x, unit)
			if k.alone && !first.DX.IsNone() {
				k.addToInput(w, top, bottom, unit)
			}
		}
	})
}

// expect lists what runBlock reads of a block of units.
func (k *feedForwardGradJob) expect(w *worker, top, bottom, unit int) {
	first, second := &k.First, &k.Second
	w.own.Add(k.hidden(top, bottom, unit).values, 0)
	w.own.AddColumns(floats(second.W)[unit:], second.In, second.Out, 0)
	w.own.Add(floats(first.W)[unit*first.In:][:side*first.In], 0)
	if !second.DW.IsNone() {
		w.own.AddColumns(floats(second.DW)[unit:], second.In, second.Out, 0)
	}
	if !first.DW.IsNone() {
		w.own.Add(floats(first.DW)[unit*first.In:][:side*first.In], 0)
	}
}

func (k *feedForwardGradJob) runBlock(w *worker, hidden sparseRows, dy []float32, dySlabs, x slabs, unit int) {
	first, second := &k.First, &k.Second
	w.MarkNonZeros(hidden.marks, hidden.values)
	byColumns, room := sparseRows{hidden.values, w.transposeMarks(hidden)}, w.b.take(side*second.Out)
	if !second.DW.IsNone() {
		dw := floats(second.DW)[unit:]
		w.Transpose(room, second.Out, dw, second.In, second.Out, side)
		w.addTransposedProduct(room, byColumns, dySlabs, second.Out)
		w.Transpose(dw, second.In, room, second.Out, side, second.Out)
	}
	weight := w.slabsIn(room, side, second.Out)
	packSparse(w, weight, floats(second.W)[unit:], second.In, second.Out)
	w.eachSlab(&w.MultiplyMarked, hidden, weight, dy, second.Out)
	if k.Scale != 1 {
		w.Scale(hidden.values, hidden.values, k.Scale)
	}
	if !k.DBias.IsNone() {
		w.AddRows(floats(k.DBias)[unit:][:side], hidden.values, len(hidden.marks))
	}
	if w.roundFactor(hidden.values); !first.DW.IsNone() {
		w.addTransposedProduct(floats(first.DW)[unit*first.In:], byColumns, x, first.In)
	}
}

func (k *feedForwardGradJob) addToInput(w *worker, top, bottom, unit int) {
	first := &k.First
	weight := w.asSlabs(&w.b, floats(first.W)[unit*first.In:], side, first.In)
	w.eachSlab(&w.MultiplySparse, k.hidden(top, bottom, unit), weight, floats(first.DX)[top*first.In:], first.In)
}
