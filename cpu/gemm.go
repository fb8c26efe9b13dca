package cpu

import (
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device/kernel"
)

const (
	// mostDepth keeps a strip of A in the first-level cache while panels of B pass through it.
	mostDepth = 256
	// blockElements is the size of a packed block of B, which stays in the second-level cache.
	blockElements = 64 << 10
	// mostStride is the distance between the rows of B beyond which they crowd each other out of the caches.
	mostStride = 384
	// mostStrideOfA is that distance for a transposed A, of which a tile reads far less.
	mostStrideOfA = 1024
	// packedRows is how many rows of a transposed A are packed at once.
	packedRows   = simd.PackedColumns
	packedStrips = packedRows / simd.StripRows * simd.StripStep * mostDepth
	// mostUnpackedRows is the number of rows that cost less than packing B for them.
	mostUnpackedRows = 2
	// productsPerElement is how many multiply-adds take the time of one element of a pointwise loop.
	productsPerElement = 16
)

// operand is a row-major matrix that enters a product as it is, or transposed.
type operand struct {
	data       []float32
	stride     int
	transposed bool
}

// gemm is C = epilogue(A B), or C += A B, for a dense C (rows, cols). With a transposed A, the epilogue is a bias at most.
type gemm struct {
	c                 []float32
	a, b              operand
	rows, cols, depth int
	add               bool
	epilogue          kernel.Epilogue
	// tilesOfB stands for b, if the form is tiled and B has been packed already.
	tilesOfB []float32
}

func (g *gemm) cost() int { return g.rows * g.cols * ceilDiv(g.depth+1, productsPerElement) }

// runPart computes one cell of a grid over C. Each part packs for itself, so parts never wait for each other.
func (g *gemm) runPart(w *worker, part, parts int) {
	down, across := g.grid(parts)
	height := w.form.stripRows()
	strips, panels := ceilDiv(g.rows, height), ceilDiv(g.cols, w.Panel)
	i, j := part/across, part%across
	top, bottom := cut(strips, i, down)*height, min(cut(strips, i+1, down)*height, g.rows)
	left, right := cut(panels, j, across)*w.Panel, min(cut(panels, j+1, across)*w.Panel, g.cols)
	if top < bottom && left < right {
		g.runCell(w, top, bottom, left, right)
	}
}

// grid returns the split that leaves each part the least to fetch. A part's own rows of A and C are
// those that it had in the kernel before and will have in the next, and other rows cost the most.
func (g *gemm) grid(parts int) (down, across int) {
	rowCost := 8
	if g.a.transposed {
		rowCost = 1
	}
	cost := func(down int) int { return rowCost*g.rows/down + g.cols*down/parts }
	down = parts
	for d := parts - 1; d >= 1; d-- {
		if parts%d == 0 && cost(d) < cost(down) {
			down = d
		}
	}
	return down, parts / down
}

func (g *gemm) runCell(w *worker, top, bottom, left, right int) {
	if g.depth == 0 || g.rows <= mostUnpackedRows && g.b.transposed && !g.a.transposed && !g.add && w.form == unrounded {
		g.runUnpacked(w, top, bottom, left, right)
		return
	}
	if w.form == tiled {
		g.runTiles(w, block{top, bottom, left, right, g.cols})
		return
	}
	// The slices depend on the depth alone, and with them the order of every sum.
	slices := ceilDiv(g.depth, mostDepth)
	sliceDepth := roundUp(ceilDiv(g.depth, slices), simd.Group)
	blocks := ceilDiv((right-left)*sliceDepth, blockElements)
	if g.a.transposed { // Packing A again for each block costs more than a larger block does.
		blocks = ceilDiv(blocks, 2)
	}
	width := roundUp(ceilDiv(right-left, blocks), w.Panel)
	for j := left; j < right; j += width {
		for k := 0; k < g.depth; k += sliceDepth {
			g.runBlock(w, top, bottom, j, min(width, right-j), k, min(sliceDepth, g.depth-k))
		}
	}
}

// runBlock multiplies rows of A by the block of B (depth, cols) at (k, j).
func (g *gemm) runBlock(w *worker, top, bottom, j, cols, k, depth int) {
	p := &w.product
	*p = simd.Product{CStride: g.cols, Cols: cols, Add: g.add || k > 0}
	if k == 0 && !g.epilogue.Bias.IsNone() {
		p.Bias = floats(g.epilogue.Bias)[j:]
	}
	if w.Strided && w.form == unrounded && !g.b.transposed && g.b.stride <= mostStride {
		p.B, p.BStep, p.BPanel = g.b.data[k*g.b.stride+j:], g.b.stride, w.Panel
	} else {
		p.B, p.BStep, p.BPanel = w.b.take(roundUp(cols, w.Panel)*depth), w.Panel, depth*w.Panel
		g.b.pack(w, p.B, j, cols, k, depth)
	}
	height := bandRows(cols)
	if g.a.transposed {
		if height = packedRows; !w.Strided {
			g.runStrips(w, top, bottom, j, k, depth)
			return
		}
	}
	for i := top; i < bottom; i += p.Rows {
		p.C, p.Rows, p.AStep = g.c[i*g.cols+j:], nextBand(bottom-i, height), 1
		switch {
		case !g.a.transposed:
			p.A, p.AStride = w.convertRows(g.a.data[i*g.a.stride+k:], g.a.stride, p.Rows, depth)
		case w.form == unrounded && g.a.stride > mostStrideOfA:
			// An odd number of cache lines spreads the rows over the sets.
			p.AStride = roundUp(depth, lineFloats) | lineFloats
			p.A = w.a.take(p.Rows * p.AStride)
			w.Transpose(p.A, p.AStride, g.a.data[k*g.a.stride+i:], g.a.stride, depth, p.Rows)
		default:
			p.AStride = 1
			p.A, p.AStep = w.convertColumns(g.a.data[k*g.a.stride+i:], g.a.stride, depth, p.Rows)
		}
		if w.multiplyConverted(depth); k+depth == g.depth {
			g.finish(w, i, i+p.Rows, j, j+cols)
		}
	}
}

// bandRows returns how many rows of C, in whole strips, are still in the first-level cache when the last is done.
func bandRows(cols int) int {
	return min(max(4096/cols/simd.StripRows, 1), mostPieceRows/simd.StripRows-1) * simd.StripRows
}

// nextBand returns the rows of the next band, so that no sliver is left.
func nextBand(left, height int) int {
	if left < height+simd.StripRows {
		return left
	}
	return height
}

// runStrips completes w.product with a transposed A, which it packs.
func (g *gemm) runStrips(w *worker, top, bottom, j, k, depth int) {
	p, strips := &w.product, w.a.take(packedStrips)
	p.AStride, p.AStep, p.ANext, p.CNext = 1, simd.StripStep, depth*simd.StripStep, simd.StripRows*g.cols
	for i := top; i < bottom; i += packedRows {
		rows := min(packedRows, bottom-i)
		w.PackStrips(strips, g.a.data[k*g.a.stride+i:], g.a.stride, depth, rows)
		w.convertPacked(strips[:ceilDiv(rows, simd.StripRows)*p.ANext], depth, simd.StripStep)
		whole := rows / simd.StripRows
		if whole > 0 {
			p.C, p.A, p.Rows, p.More = g.c[i*g.cols+j:], strips, simd.StripRows, whole-1
			w.multiplyConverted(depth)
		}
		if p.Rows, p.More = rows%simd.StripRows, 0; p.Rows > 0 {
			p.C, p.A = g.c[i*g.cols+j+whole*p.CNext:], strips[whole*p.ANext:]
			w.multiplyConverted(depth)
		}
	}
}

// pack lays out in panels the block (depth, cols) at (k, j) of an operand B.
func (o *operand) pack(w *worker, panels []float32, j, cols, k, depth int) {
	if !o.transposed && w.form == unrounded {
		w.PackPanels(panels, o.data[k*o.stride+j:], o.stride, depth, cols)
		return
	}
	for at := 0; at < cols; at += w.Panel {
		if panel, width := panels[at*depth:][:w.Panel*depth], min(w.Panel, cols-at); o.transposed {
			w.Transpose(panel, w.Panel, o.data[(j+at)*o.stride+k:], o.stride, width, depth)
			w.convertPacked(panel, depth, w.Panel)
		} else {
			w.convert(panel, w.Panel, o.data[k*o.stride+j+at:], o.stride, depth, width)
		}
	}
}

// runUnpacked takes dot products. Unless the depth is 0, only B is transposed and C is overwritten, as in a Linear.
func (g *gemm) runUnpacked(w *worker, top, bottom, left, right int) {
	for i := top; i < bottom; i++ {
		c := row(g.c, i, g.cols)[left:right]
		if g.depth > 0 {
			w.Dots(c, g.b.data[left*g.b.stride:], g.b.stride, g.a.data[i*g.a.stride:], 0, g.depth)
		} else if !g.add {
			clear(c)
		}
		if !g.epilogue.Bias.IsNone() {
			w.Add(c, c, floats(g.epilogue.Bias)[left:])
		}
		g.finish(w, i, i+1, left, right)
	}
}

// finish applies the rest of the epilogue to a piece of C that has its bias and is still in the first-level cache.
func (g *gemm) finish(w *worker, top, bottom, left, right int) {
	b := block{top, bottom, left, right, g.cols}
	applyInPlace(w, &g.epilogue, &b, b.of(g.c))
}
