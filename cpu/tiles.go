package cpu

import "github.com/gopipe/gopipe/cpu/internal/simd"

// The products of the form tiled. A sum starts from the bias or from C and takes the depth in order,
// so its bits depend neither on its place nor on how the depth is sliced.

const (
	square = simd.SquareSide
	// mostTileDepth keeps two strips of A in the first-level cache while B passes through it.
	mostTileDepth = 512
	// tileBlockFloats is the room of a packed block of B, which stays in the second-level cache.
	tileBlockFloats = 2 * blockElements
	// transposedTileRows is how many rows of a transposed A are packed at once: enough to read memory in long runs.
	transposedTileRows = 4 * square
)

// The operands, as the packing loops number them.
const asA, asB = 0, 1

// tileRoom returns the floats that so many rows of A, or columns of B, take as tiles.
func tileRoom(count, depth int) int {
	return roundUp(count, square) * roundUp(depth, simd.TileDepth) / 2
}

// packTiles lays out as strips count rows of A, or columns of B, from first on, for depth steps from k on.
func (o *operand) packTiles(w *worker, as int, strips []float32, first, count, k, depth int) {
	strip := tileRoom(square, depth) / 2
	if o.transposed == (as == asB) {
		for i := 0; i < count; i += simd.TileSide {
			from := o.data[(first+i)*o.stride+k:]
			w.Tiles.PackAlong[as](strips[i/simd.TileSide*strip:], simd.TileFloats, from, o.stride, min(simd.TileSide, count-i), depth)
		}
		return
	}
	for i := 0; i < depth; i += simd.TileDepth {
		from := o.data[(k+i)*o.stride+first:]
		w.Tiles.PackAcross[as](strips[i/simd.TileDepth*simd.TileFloats:], strip, from, o.stride, min(simd.TileDepth, depth-i), count)
	}
}

func (g *gemm) runTiles(w *worker, cell block) {
	sliceDepth := roundUp(ceilDiv(g.depth, ceilDiv(g.depth, mostTileDepth)), simd.TileDepth)
	if g.tilesOfB != nil {
		sliceDepth = g.depth
	}
	cols := cell.right - cell.left
	width := roundUp(ceilDiv(cols, ceilDiv(tileRoom(cols, sliceDepth), tileBlockFloats)), square)
	for part := cell; part.left < cell.right; part.left = part.right {
		part.right = min(part.left+width, cell.right)
		for k := 0; k < g.depth; k += sliceDepth {
			g.runTileBlock(w, part, k, min(sliceDepth, g.depth-k))
		}
	}
}

// runTileBlock takes a part of C through depth steps from k on.
func (g *gemm) runTileBlock(w *worker, part block, k, depth int) {
	cols, height := part.right-part.left, square
	var b []float32
	if g.tilesOfB != nil {
		b = g.tilesOfB[tileRoom(part.left, depth):]
	} else {
		b = w.b.take(tileRoom(cols, depth))
		g.b.packTiles(w, asB, b, part.left, cols, k, depth)
	}
	if g.a.transposed {
		height = transposedTileRows
	}
	a := w.a.take(tileRoom(height, depth))
	for band := part; band.top < part.bottom; band.top = band.bottom {
		band.bottom = min(band.top+square, part.bottom)
		inPacked := (band.top - part.top) % height
		if inPacked == 0 {
			g.a.packTiles(w, asA, a, band.top, min(height, part.bottom-band.top), k, depth)
		}
		p := &w.tileProduct
		*p = simd.TileProduct{C: band.of(g.c), CStride: g.cols, A: a[tileRoom(inPacked, depth):], B: b, Steps: ceilDiv(depth, simd.TileDepth)}
		p.Start, p.StartStride = g.start(w, &band, k)
		if w.multiplyTiles(band.bottom-band.top, cols); k+depth == g.depth {
			applyInPlace(w, &g.epilogue, &band, band.of(g.c))
		}
	}
}

// start returns what the sums of a band begin with at step k, and its stride.
func (g *gemm) start(w *worker, band *block, k int) ([]float32, int) {
	switch c, biased := band.of(g.c), k == 0 && !g.epilogue.Bias.IsNone(); {
	case g.add || k > 0:
		for i := 0; biased && i < band.bottom-band.top; i++ {
			w.Add(c[i*g.cols:][:band.right-band.left], c[i*g.cols:], floats(g.epilogue.Bias)[band.left:])
		}
		return c, g.cols
	case biased:
		return floats(g.epilogue.Bias)[band.left:], 0
	}
	return nil, 0
}

// multiplyTiles completes w.tileProduct for a C of (rows, cols). What is less than a square goes through scratch.
func (w *worker) multiplyTiles(rows, cols int) {
	p, done := &w.tileProduct, 0
	if p.FetchRows = ceilDiv(square, p.Steps); rows == square && cols >= square {
		p.Squares, done = cols/square, cols/square*square
		w.Tiles.Multiply(p)
	}
	if done == cols {
		return
	}
	c, stride, rest := p.C[done:], p.CStride, cols-done
	p.Squares, p.CStride, p.B = ceilDiv(rest, square), roundUp(rest, square), p.B[tileRoom(done, p.Steps*simd.TileDepth):]
	if p.C = w.converted.take(square * p.CStride); p.Start != nil {
		for i := range rows {
			copy(p.C[i*p.CStride:][:rest], p.Start[i*p.StartStride+done:])
		}
		p.Start, p.StartStride = p.C, p.CStride
	}
	w.Tiles.Multiply(p)
	for i := range rows {
		copy(c[i*stride:][:rest], p.C[i*p.CStride:])
	}
}
