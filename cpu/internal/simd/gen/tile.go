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
	w := tileWriter{g: g, tile: t, p: g.param("p"), masks: make([]mask, t.vectors)}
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
	g *generator
	tile
	p     reg.GPVirtual
	masks []mask
}

var product simd.Product

func (w tileWriter) field(offset uintptr) mem { return mem{Base: w.p, Disp: int(offset)} }

func (w tileWriter) eachRowOfC(c reg.GPVirtual, body func(row int, at mem)) {
	stride := w.g.bytes(w.field(unsafe.Offsetof(product.CStride)))
	for row := range w.rows {
		if row > 0 {
			w.g.ADDQ(stride, c)
		}
		body(row, mem{Base: c})
	}
}

func (w tileWriter) eachPanel() {
	column, b, width := w.g.counter(), w.g.param("b"), w.vectors*w.g.lanes
	from := func(row reg.GPVirtual) reg.GPVirtual {
		w.g.LEAQ(mem{Base: row, Index: column, Scale: floatSize}, row)
		return row
	}
	w.g.upTo(column, address(w.g.Param("cols")), width, func() {
		w.eachRowOfC(from(w.g.param("c")), func(_ int, at mem) {
			for line := 0; line < width*floatSize; line += cacheLine {
				w.g.prefetchToWrite(at.Offset(line))
			}
		})
		sums := w.sumOverDepth(w.g.word(b))
		bias := from(w.g.param("bias"))
		w.g.CMPQ(address(w.g.Param("bias")), imm(0))
		w.g.CMOVQEQ(address(w.g.Param("bias")), bias)
		w.store(sums, from(w.g.param("c")), bias)
		w.g.ADDQ(w.g.bytes(w.field(unsafe.Offsetof(product.BPanel))), b)
	})
}

func (w tileWriter) store(sums [][]vector, c, bias reg.GPVirtual) {
	noBias, store := w.g.newLabel("noBias"), w.g.newLabel("store")
	w.g.TESTQ(bias, bias)
	w.g.JZ(noBias)
	for v := range w.vectors {
		columns := w.g.loadMasked(mem{Base: bias, Disp: v * w.g.lanes * floatSize}, w.masks[v])
		for row := range sums {
			w.g.VADDPS(columns, sums[row][v], sums[row][v])
		}
	}
	w.g.place(noBias)
	w.g.CMPB(w.field(unsafe.Offsetof(product.Add)), imm8(0))
	w.g.JE(store)
	w.eachRowOfC(w.g.word(c), func(row int, at mem) {
		for v, sum := range sums[row] {
			w.g.VADDPS(w.g.loadMasked(at.Offset(v*w.g.lanes*floatSize), w.masks[v]), sum, sum)
		}
	})
	w.g.place(store)
	w.eachRowOfC(c, func(row int, at mem) {
		for v, sum := range sums[row] {
			w.g.storeMasked(at.Offset(v*w.g.lanes*floatSize), w.masks[v], sum)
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
	d := depthWalk{w, w.g.rowsOf(w.g.param("a"), w.g.bytes(w.field(unsafe.Offsetof(product.AStride))), w.rows), b, make([][]vector, w.rows)}
	for row := range d.sums {
		d.sums[row] = w.g.several(w.vectors, w.g.zero)
	}
	main := w.tile == tile{simd.StripRows, w.g.panelVectors, false, w.pairs}
	if main {
		d.wholeTurns()
	}
	depth := w.g.word(w.field(unsafe.Offsetof(product.Depth)))
	if main {
		w.g.ANDQ(imm(depthTurn-1), depth)
	}
	aStep, bStep := d.steps()
	w.g.repeat(depth, func() {
		d.multiplyAdd(0, 0)
		d.advance(aStep, bStep)
	})
	return d.sums
}

// depthTurn is the number of steps in a turn of the main tile, which also fetches a unit of the Lookahead.
const depthTurn = 2 * unitLines

func (d depthWalk) wholeTurns() {
	turns, done := d.g.word(d.field(unsafe.Offsetof(product.Depth))), d.g.newLabel("turned")
	d.g.SHRQ(imm8(bits.TrailingZeros(depthTurn)), turns)
	d.g.JZ(done)
	ahead := d.g.claim(d.field(unsafe.Offsetof(product.Ahead)), turns, d.b)
	loop := func(step func(k int)) {
		next := d.g.newLabel("turn")
		d.g.place(next)
		for k := range depthTurn {
			if step(k); k%2 == 0 {
				ahead.fetch(k / 2)
			}
		}
		d.g.DECQ(turns)
		d.g.JNZ(next)
	}
	// The steps of packed operands become offsets. Fewer instructions matter when a core's other thread is busy.
	aSteps := []int{1, simd.StripStep}
	if d.g.wide() {
		aSteps = aSteps[:1]
	}
	for _, aStep := range aSteps {
		otherSteps, aBytes, bBytes := d.g.newLabel("otherSteps"), aStep*floatSize, d.vectors*d.g.lanes*floatSize
		d.g.CMPQ(d.field(unsafe.Offsetof(product.AStep)), imm(aStep))
		d.g.JNE(otherSteps)
		d.g.CMPQ(d.field(unsafe.Offsetof(product.BStep)), imm(bBytes/floatSize))
		d.g.JNE(otherSteps)
		loop(func(k int) {
			if d.multiplyAdd(k*aBytes, k*bBytes); k == depthTurn-1 {
				d.advance(imm(depthTurn*aBytes), imm(depthTurn*bBytes))
			}
		})
		d.g.JMP(done)
		d.g.place(otherSteps)
	}
	aStep, bStep := d.steps()
	loop(func(int) {
		// Hardware does not follow long strides.
		d.g.prefetchRows(d.b, bStep, d.vectors*d.g.lanes*floatSize/cacheLine)
		d.g.PREFETCHT0(mem{Base: d.a.bases[0], Index: aStep, Scale: 8, Disp: (d.rows - 1) * floatSize})
		d.multiplyAdd(0, 0)
		d.advance(aStep, bStep)
	})
	d.g.place(done)
}

func (d depthWalk) steps() (a, b reg.GPVirtual) {
	return d.g.bytes(d.field(unsafe.Offsetof(product.AStep))), d.g.bytes(d.field(unsafe.Offsetof(product.BStep)))
}

func (d depthWalk) multiplyAdd(aOffset, bOffset int) {
	addProducts := d.g.VFMADD231PS
	if d.pairs {
		addProducts = d.g.addPairProducts
	}
	across := make([]vector, d.vectors)
	for v := range across {
		across[v] = d.g.loadMasked(mem{Base: d.b, Disp: bOffset + v*d.g.lanes*floatSize}, d.masks[v])
	}
	for row, sums := range d.sums {
		x := d.g.broadcast(d.a.at[row].Offset(aOffset))
		for v, sum := range sums {
			addProducts(across[v], x, sum)
		}
	}
}

func (d depthWalk) advance(aBytes, bBytes op) {
	for _, base := range d.a.bases {
		d.g.ADDQ(aBytes, base)
	}
	d.g.ADDQ(bBytes, d.b)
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
