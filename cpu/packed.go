package cpu

import "github.com/gopipe/gopipe/cpu/internal/simd"

// packed is a matrix B laid out once for many products. Threads may share it once it is filled.
type packed struct {
	panels      scratch
	depth, cols int
}

// fill packs b, which enters products as (depth, cols), into the memory that m already has if that is enough.
func (m *packed) fill(w *worker, b operand, depth, cols int) {
	m.depth, m.cols = depth, cols
	switch {
	case depth == 0 || cols == 0:
	case w.form == tiled:
		b.packTiles(w, asB, m.panels.take(tileRoom(cols, depth)), 0, cols, 0, depth)
	default:
		b.pack(w, m.panels.take(roundUp(cols, w.Panel)*depth), 0, cols, 0, depth)
	}
}

// multiply stores A B in c, both dense, on one thread. A row's result does not depend on the other rows.
func (m *packed) multiply(w *worker, c, a []float32, rows int) {
	if rows == 0 || m.cols == 0 {
		return
	}
	if w.form == tiled {
		g := gemm{c: c, a: operand{a, m.depth, false}, tilesOfB: m.panels, rows: rows, cols: m.cols, depth: m.depth}
		g.runTiles(w, wholeRows(0, rows, m.cols))
		return
	}
	// All rows pass over a block of B while it is in the second-level cache.
	width := roundUp(ceilDiv(m.cols, ceilDiv(m.cols*m.depth, blockElements)), w.Panel)
	p := &w.product
	*p = simd.Product{CStride: m.cols, AStep: 1, BStep: w.Panel, BPanel: m.depth * w.Panel, Rows: rows}
	p.A, p.AStride = w.convertRows(a, m.depth, rows, m.depth)
	for j := 0; j < m.cols; j += width {
		p.C, p.B, p.Cols = c[j:], m.panels[j*m.depth:], min(width, m.cols-j)
		w.multiplyConverted(m.depth)
	}
}
