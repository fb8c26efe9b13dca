package cpu

import (
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
)

func init() {
	builtIn("pack_weight", checkPackWeight, packWeight, device.Float32)
	builtIn("packed_linear", checkPackedLinear, packedLinear, device.Float32)
}

// A packed weight is blocks of packedCols outputs in panels or tiles or, for skipping zeros, blocks of side inputs in slabs.
const (
	packedCols = side
	// packedBand is how many rows meet one block after another, and so stay in the second-level cache.
	packedBand = 16 * simd.StripRows
)

func checkPackWeight(c checker, k special.PackWeight) checker {
	if k.Sparse && (k.In%side != 0 || k.Out%side != 0) {
		return c.failf("W is (%d, %d): Sparse needs multiples of %d", k.Out, k.In, side)
	}
	return c.floats("W", k.W, k.Out, k.In).floats("Packed", k.Packed, 1, k.Len())
}

func packWeight(s *stream, k special.PackWeight) {
	if k.Sparse {
		split(s, k, k.In/side, side*k.Out, func(w *worker, k *special.PackWeight, from, to int) {
			for unit := from * side; unit < to*side; unit += side {
				packSparse(w, w.slabsIn(floats(k.Packed)[unit*k.Out:], side, k.Out), floats(k.W)[unit:], k.In, k.Out)
			}
		})
		return
	}
	split(s, k, ceilDiv(k.Out, packedCols), packedCols*k.In, func(w *worker, k *special.PackWeight, from, to int) {
		weight := operand{floats(k.W), k.In, true}
		for left := from * packedCols; left < to*packedCols; left += packedCols {
			if cols := min(packedCols, k.Out-left); w.form == tiled {
				weight.packTiles(w, asB, floats(k.Packed)[tileRoom(left, k.In):], left, cols, 0, k.In)
			} else {
				weight.pack(w, floats(k.Packed)[left*k.In:][:packedCols*k.In], left, cols, 0, k.In)
			}
		}
	})
}

func checkPackedLinear(c checker, k special.PackedLinear) checker {
	if k.In < 1 {
		return c.failf("X has %d columns: give it some", k.In)
	}
	return c.floats("Y", k.Y, k.Rows, k.Out).floats("X", k.X, k.Rows, k.In).floats("W", k.W, 1, special.PackWeight{In: k.In, Out: k.Out}.Len()).
		epilogue(k.Epilogue, k.Rows, k.Out)
}

// packedLinear gives each thread its own columns, and so its own part of the weight, unless those are too few to share evenly.
func packedLinear(s *stream, k special.PackedLinear) {
	blocks, cost := ceilDiv(k.Out, packedCols), ceilDiv(k.In, productsPerElement)
	if blocks >= 4*s.threads {
		split(s, k, blocks, k.Rows*packedCols*cost, func(w *worker, k *special.PackedLinear, from, to int) {
			multiplyPacked(w, k, block{0, k.Rows, from * packedCols, min(to*packedCols, k.Out), k.Out})
		})
		return
	}
	split(s, k, ceilDiv(k.Rows, s.form.stripRows()), s.form.stripRows()*k.Out*cost, func(w *worker, k *special.PackedLinear, from, to int) {
		multiplyPacked(w, k, wholeRows(from*w.form.stripRows(), min(to*w.form.stripRows(), k.Rows), k.Out))
	})
}

func multiplyPacked(w *worker, k *special.PackedLinear, cell block) {
	if w.leaveLayer(); w.form == tiled {
		g := gemm{
			c: floats(k.Y), a: operand{floats(k.X), k.In, false}, tilesOfB: floats(k.W), rows: k.Rows, cols: k.Out, depth: k.In, epilogue: k.Epilogue,
		}
		g.runTiles(w, cell)
		return
	}
	rows := cell.bottom - cell.top
	height := roundUp(ceilDiv(rows, ceilDiv(rows, packedBand)), simd.StripRows)
	for band := cell; band.top < cell.bottom; band.top = band.bottom {
		band.bottom = min(band.top+height, cell.bottom)
		x, _ := w.convertRows(floats(k.X)[band.top*k.In:], k.In, band.bottom-band.top, k.In)
		multiplyPanels(w, k, band, x)
	}
}

func multiplyPanels(w *worker, k *special.PackedLinear, band block, x []float32) {
	y, weight, bias, p := floats(k.Y), floats(k.W), floats(k.Bias), &w.product
	cols := band.right - band.left
	width := roundUp(ceilDiv(cols, ceilDiv(cols*k.In, 2*blockElements)), w.Panel)
	for left := band.left; left < band.right; left += width {
		*p = simd.Product{
			B: weight[left*k.In:], BStep: w.Panel, BPanel: k.In * w.Panel, CStride: k.Out, AStride: k.In, AStep: 1,
			Cols: min(width, band.right-left),
		}
		if len(bias) > 0 {
			p.Bias = bias[left:]
		}
		for top := band.top; top < band.bottom; top += p.Rows {
			p.Rows = nextBand(band.bottom-top, bandRows(p.Cols))
			done := block{top, top + p.Rows, left, left + p.Cols, k.Out}
			p.C, p.A = done.of(y), x[(top-band.top)*k.In:]
			w.multiplyConverted(k.In)
			applyInPlace(w, &k.Epilogue, &done, p.C)
		}
	}
}
