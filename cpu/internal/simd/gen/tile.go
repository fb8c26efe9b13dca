package main

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/mmcloughlin/avo/reg"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

const cacheLine = 64

// tile is a piece of a Product whose sums all stay in registers.
type tile struct {
	rows, vectors int
	// masked says that the last vector may be partial.
	masked bool
	// pairs says that A and B hold pairs of bfloat16.
	pairs bool
}

func (g *generator) tiles(pairs bool) {
	table := "tiles"
	if pairs {
		table = "pairTiles"
	}
	for vectors := 1; vectors <= g.panelVectors; vectors++ {
		most := simd.StripRows
		if vectors <= g.panelVectors/2 {
			most = simd.NarrowRows
		}
		for rows := 1; rows <= most; rows++ {
			field := fmt.Sprintf("%s[%d][%d]", table, vectors-1, rows-1)
			name := g.tile(tile{rows, vectors, true, pairs})
			g.assign(field+".masked", name)
			// AVX-512's masks cost next to nothing, so only its main tile has a form without.
			if !g.wide() || vectors == g.panelVectors {
				name = g.tile(tile{rows, vectors, false, pairs})
			}
			g.assign(field+".whole", name)
		}
	}
}

// tile emits a function for t.rows rows of C. If t spans a whole panel, it goes on until cols are done.
// It does that count times, and in between moves each matrix on by so many elements.
func (g *generator) tile(t tile) string {
	name := fmt.Sprintf("tile%dx%d", t.rows, t.vectors*g.lanes)
	if t.masked {
		name += "Masked"
	}
	if t.pairs {
		name += "Pairs"
	}
	name = g.begin(name, "(c, a, b, bias *float32, p *Product, cols, count, cNext, aNext, bNext int)")
	w := tileWriter{generator: g, tile: t, p: g.param("p"), masks: make([]mask, t.vectors)}
	if t.masked {
		last := g.param("cols")
		g.SUBQ(imm((t.vectors-1)*g.lanes), last)
		w.masks[t.vectors-1] = g.firstLanes(last)
	}
	again := g.newLabel("again")
	g.place(again)
	if t.vectors == g.panelVectors && !t.masked {
		w.eachPanel()
	} else {
		w.store(w.sumOverDepth(g.param("b")), g.param("c"), g.param("bias"))
	}
	for _, matrix := range []string{"c", "a", "b"} {
		g.ADDQ(g.stride(matrix+"Next"), address(g.Param(matrix)))
	}
	g.DECQ(address(g.Param("count")))
	g.JG(again)
	g.end()
	return name
}

// tileWriter emits the parts of one tile's function.
type tileWriter struct {
	*generator
	tile
	p     reg.GPVirtual
	masks []mask
}

var product simd.Product

func (w tileWriter) field(offset uintptr) mem { return mem{Base: w.p, Disp: int(offset)} }

func (w tileWriter) eachRowOfC(c reg.GPVirtual, body func(row int, at mem)) {
	stride := w.bytes(w.field(unsafe.Offsetof(product.CStride)))
	for row := range w.rows {
		if row > 0 {
			w.ADDQ(stride, c)
		}
		body(row, mem{Base: c})
	}
}

func (w tileWriter) eachPanel() {
	column, b, width := w.counter(), w.param("b"), w.vectors*w.lanes
	from := func(row reg.GPVirtual) reg.GPVirtual {
		w.LEAQ(mem{Base: row, Index: column, Scale: floatSize}, row)
		return row
	}
	w.upTo(column, address(w.Param("cols")), width, func() {
		w.eachRowOfC(from(w.param("c")), func(_ int, at mem) {
			for line := 0; line < width*floatSize; line += cacheLine {
				w.prefetchToWrite(at.Offset(line))
			}
		})
		sums := w.sumOverDepth(w.word(b))
		bias := from(w.param("bias"))
		w.CMPQ(address(w.Param("bias")), imm(0))
		w.CMOVQEQ(address(w.Param("bias")), bias)
		w.store(sums, from(w.param("c")), bias)
		w.ADDQ(w.bytes(w.field(unsafe.Offsetof(product.BPanel))), b)
	})
}

func (w tileWriter) store(sums [][]vector, c, bias reg.GPVirtual) {
	noBias, store := w.newLabel("noBias"), w.newLabel("store")
	w.TESTQ(bias, bias)
	w.JZ(noBias)
	for v := range w.vectors {
		columns := w.loadMasked(mem{Base: bias, Disp: v * w.lanes * floatSize}, w.masks[v])
		for row := range sums {
			w.VADDPS(columns, sums[row][v], sums[row][v])
		}
	}
	w.place(noBias)
	w.CMPB(w.field(unsafe.Offsetof(product.Add)), imm8(0))
	w.JE(store)
	w.eachRowOfC(w.word(c), func(row int, at mem) {
		for v, sum := range sums[row] {
			w.VADDPS(w.loadMasked(at.Offset(v*w.lanes*floatSize), w.masks[v]), sum, sum)
		}
	})
	w.place(store)
	w.eachRowOfC(c, func(row int, at mem) {
		for v, sum := range sums[row] {
			w.storeMasked(at.Offset(v*w.lanes*floatSize), w.masks[v], sum)
		}
	})
}

// depthWalk is a tile's way along the depth.
type depthWalk struct {
	tileWriter
	a    rowAddresses
	b    reg.GPVirtual
	sums [][]vector
}

func (w tileWriter) sumOverDepth(b reg.GPVirtual) [][]vector {
	d := depthWalk{w, w.rowsOf(w.param("a"), w.bytes(w.field(unsafe.Offsetof(product.AStride))), w.rows), b, make([][]vector, w.rows)}
	for row := range d.sums {
		d.sums[row] = w.several(w.vectors, w.zero)
	}
	main := w.tile == tile{simd.StripRows, w.panelVectors, false, w.pairs}
	if main {
		d.wholeTurns()
	}
	depth := w.word(w.field(unsafe.Offsetof(product.Depth)))
	if main {
		w.ANDQ(imm(depthTurn-1), depth)
	}
	aStep, bStep := d.steps()
	w.repeat(depth, func() {
		d.multiplyAdd(0, 0)
		d.advance(aStep, bStep)
	})
	return d.sums
}

// depthTurn is the number of steps in a turn of the main tile, which also fetches a unit of the Lookahead.
const depthTurn = 2 * unitLines

func (d depthWalk) wholeTurns() {
	turns, done := d.word(d.field(unsafe.Offsetof(product.Depth))), d.newLabel("turned")
	d.SHRQ(imm8(bits.TrailingZeros(depthTurn)), turns)
	d.JZ(done)
	ahead := d.claim(d.field(unsafe.Offsetof(product.Ahead)), turns, d.b)
	loop := func(step func(k int)) {
		next := d.newLabel("turn")
		d.place(next)
		for k := range depthTurn {
			if step(k); k%2 == 0 {
				ahead.fetch(k / 2)
			}
		}
		d.DECQ(turns)
		d.JNZ(next)
	}
	// The steps of packed operands become offsets. Fewer instructions matter when a core's other thread is busy.
	aSteps := []int{1, simd.StripStep}
	if d.wide() {
		aSteps = aSteps[:1]
	}
	for _, aStep := range aSteps {
		otherSteps, aBytes, bBytes := d.newLabel("otherSteps"), aStep*floatSize, d.vectors*d.lanes*floatSize
		d.CMPQ(d.field(unsafe.Offsetof(product.AStep)), imm(aStep))
		d.JNE(otherSteps)
		d.CMPQ(d.field(unsafe.Offsetof(product.BStep)), imm(bBytes/floatSize))
		d.JNE(otherSteps)
		loop(func(k int) {
			if d.multiplyAdd(k*aBytes, k*bBytes); k == depthTurn-1 {
				d.advance(imm(depthTurn*aBytes), imm(depthTurn*bBytes))
			}
		})
		d.JMP(done)
		d.place(otherSteps)
	}
	aStep, bStep := d.steps()
	loop(func(int) {
		// Hardware does not follow long strides.
		d.prefetchRows(d.b, bStep, d.vectors*d.lanes*floatSize/cacheLine)
		d.PREFETCHT0(mem{Base: d.a.bases[0], Index: aStep, Scale: 8, Disp: (d.rows - 1) * floatSize})
		d.multiplyAdd(0, 0)
		d.advance(aStep, bStep)
	})
	d.place(done)
}

func (d depthWalk) steps() (a, b reg.GPVirtual) {
	return d.bytes(d.field(unsafe.Offsetof(product.AStep))), d.bytes(d.field(unsafe.Offsetof(product.BStep)))
}

func (d depthWalk) multiplyAdd(aOffset, bOffset int) {
	addProducts := d.VFMADD231PS
	if d.pairs {
		addProducts = d.addPairProducts
	}
	across := make([]vector, d.vectors)
	for v := range across {
		across[v] = d.loadMasked(mem{Base: d.b, Disp: bOffset + v*d.lanes*floatSize}, d.masks[v])
	}
	for row, sums := range d.sums {
		x := d.broadcast(d.a.at[row].Offset(aOffset))
		for v, sum := range sums {
			addProducts(across[v], x, sum)
		}
	}
}

func (d depthWalk) advance(aBytes, bBytes op) {
	for _, base := range d.a.bases {
		d.ADDQ(aBytes, base)
	}
	d.ADDQ(bBytes, d.b)
}

// rowAddresses reaches six rows from each base, so that few registers need to advance.
type rowAddresses struct {
	at    []mem
	bases []reg.GPVirtual
}

func (g *generator) rowsOf(base, stride reg.GPVirtual, rows int) rowAddresses {
	multiple := func(n uint8) reg.GPVirtual {
		r := g.GP64()
		if rows > int(n) {
			g.LEAQ(mem{Base: stride, Index: stride, Scale: n - 1}, r)
		}
		return r
	}
	stride3, stride5 := multiple(3), multiple(5)
	var a rowAddresses
	for first := 0; first < rows; first += 6 {
		if first > 0 {
			next := g.GP64()
			g.LEAQ(mem{Base: base, Index: stride3, Scale: 2}, next)
			base = next
		}
		a.bases = append(a.bases, base)
		a.at = append(a.at, mem{Base: base},
			mem{Base: base, Index: stride, Scale: 1}, mem{Base: base, Index: stride, Scale: 2},
			mem{Base: base, Index: stride3, Scale: 1}, mem{Base: base, Index: stride, Scale: 4},
			mem{Base: base, Index: stride5, Scale: 1})
	}
	return a
}

func (g *generator) dots() {
	g.function("Dots", "(dst, a []float32, aStride int, b []float32, bStride, cols int)")
	dst, a, b, cols := g.base("dst"), g.base("a"), g.base("b"), g.param("cols")
	aStride, bStride := g.stride("aStride"), g.stride("bStride")
	g.repeat(g.length("dst"), func() {
		sums := g.several(unrolled, g.zero)
		g.each(cols, unrolled, func(s span) { g.VFMADD231PS(s.get(a), s.get(b), sums[s.slot]) })
		g.reduce(mem{Base: dst}, g.VADDPS, sums...)
		g.ADDQ(imm(floatSize), dst)
		g.ADDQ(aStride, a)
		g.ADDQ(bStride, b)
	})
	g.end()
}
