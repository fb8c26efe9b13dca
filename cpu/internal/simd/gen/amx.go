package main

import (
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/mmcloughlin/avo/reg"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

const tileBytes, squareBytes = simd.TileFloats * floatSize, simd.SquareSide * floatSize

func init() {
	families["amx"] = func(g *generator) {
		if !g.wide() {
			return
		}
		for operand := range 2 {
			g.packTiles("Along", operand)
			g.packTiles("Across", operand)
		}
		g.multiplyTiles()
	}
}

// packTiles emits a walk from left to right over some rows, which also fetches the same columns of the rows below.
func (g *generator) packTiles(way string, operand int) {
	across := way == "Across"
	name := g.begin(fmt.Sprintf("pack%s%c", way, 'A'+operand), "(dst []float32, next int, src []float32, stride, rows, cols int)")
	g.assign(fmt.Sprintf("matrixUnit.Pack%s[%d]", way, operand), name)
	height, width := simd.TileSide, simd.TileDepth
	if across {
		height, width = width, height
	}
	dst, next, src, stride, rows, left := g.base("dst"), g.stride("next"), g.base("src"), g.stride("stride"), g.param("rows"), g.param("cols")
	below, again := g.word(stride), g.newLabel("again")
	g.SHLQ(imm8(bits.TrailingZeros(uint(height))), below)
	g.place(again)
	masks, row := g.twoMasks(left), g.word(src)
	readRow := func(i int) []vector {
		vectors, missing := g.several(width/g.lanes, g.zero), g.newLabel("missing")
		g.CMPQ(rows, imm(i))
		g.JLE(missing)
		for v, to := range vectors {
			g.VMOVUPS_Z(mem{Base: row, Disp: v * cacheLine}, masks[v], to)
			g.PREFETCHT1(mem{Base: row, Index: below, Scale: 1, Disp: v * cacheLine})
		}
		g.ADDQ(stride, row)
		g.place(missing)
		return vectors
	}
	tile := make([]vector, simd.TileSide)
	for i := range tile {
		if across {
			tile[i] = g.interleaved(g.narrowed(readRow(2 * i)[0], readRow(2*i + 1)[0]))
		} else {
			halves := readRow(i)
			tile[i] = g.narrowed(halves[0], halves[1])
		}
	}
	if across == (operand == 0) {
		tile = g.transposeSquare(tile)
	}
	for i, v := range tile {
		g.VMOVUPS(v, mem{Base: dst, Disp: i * cacheLine})
	}
	g.ADDQ(next, dst)
	g.ADDQ(imm(width*floatSize), src)
	g.SUBQ(imm(width), left)
	g.JG(again)
	g.end()
}

// twoMasks marks the first n lanes of two vectors, for any positive n.
func (g *generator) twoMasks(n reg.GPVirtual) [2]mask {
	count, marked, first, second := g.word(imm(2*g.lanes)), g.GP32(), g.K(), g.K()
	g.CMPQ(n, count)
	g.CMOVQLT(n, count)
	g.MOVL(imm(-1), marked)
	g.BZHIL(count.As32(), marked, marked)
	g.KMOVW(marked, first)
	g.SHRL(imm8(g.lanes), marked)
	g.KMOVW(marked, second)
	return [2]mask{first, second}
}

// interleaved pairs each 16 bits of a vector's lower half with the same of its upper half.
func (g *generator) interleaved(halves vector) vector {
	order := make([]uint32, g.lanes)
	for i := range order {
		order[i] = uint32((g.lanes+i)<<16 | i)
	}
	return g.apply(g.VPERMW, g.load(g.table(order)), halves)
}

func (g *generator) transposeSquare(rows []vector) []vector {
	var groups [][]vector
	for four := range slices.Chunk(rows, 4) {
		groups = append(groups, g.transposeQuarters([4]vector(four)))
	}
	unzip := func(a, b vector) (even, odd vector) {
		even, odd = g.vector(), g.vector()
		g.VSHUFF32X4(imm8(evenQuarters), b, a, even)
		g.VSHUFF32X4(imm8(oddQuarters), b, a, odd)
		return even, odd
	}
	columns := make([]vector, len(rows))
	for i := range 4 {
		upperEven, upperOdd := unzip(groups[0][i], groups[1][i])
		lowerEven, lowerOdd := unzip(groups[2][i], groups[3][i])
		columns[i], columns[8+i] = unzip(upperEven, lowerEven)
		columns[4+i], columns[12+i] = unzip(upperOdd, lowerOdd)
	}
	return columns
}

// Tiles 0 to 3 hold a square of C, row by row. The others hold one step of two strips of A, and of B.
const firstOfA, firstOfB = 4, 6

// multiplyTiles sets the unit up each time, since a goroutine may come back on another thread.
func (g *generator) multiplyTiles() {
	var product simd.TileProduct
	g.assign("matrixUnit.Multiply", g.begin("multiplyTiles", "(p *TileProduct)"))
	p := g.param("p")
	field := func(offset uintptr) mem { return mem{Base: p, Disp: int(offset)} }
	steps, start := field(unsafe.Offsetof(product.Steps)), field(unsafe.Offsetof(product.Start))
	c, cStride := field(unsafe.Offsetof(product.C)), field(unsafe.Offsetof(product.CStride))
	b, left, column := g.word(field(unsafe.Offsetof(product.B))), g.word(field(unsafe.Offsetof(product.Squares))), g.counter()
	eachQuarter := func(matrix, stride mem, visit func(tile int, rows mem)) {
		upper, bytes := g.word(matrix), g.bytes(stride)
		g.ADDQ(column, upper)
		lower := g.word(bytes)
		g.SHLQ(imm8(bits.TrailingZeros(simd.TileSide)), lower)
		g.ADDQ(upper, lower)
		for tile, base := range []reg.GPVirtual{upper, upper, lower, lower} {
			visit(tile, mem{Base: base, Index: bytes, Scale: 1, Disp: tile % 2 * cacheLine})
		}
	}
	g.configureTiles()
	g.repeat(left, func() {
		zeros, started := g.newLabel("zeros"), g.newLabel("started")
		g.CMPQ(start, imm(0))
		g.JE(zeros)
		eachQuarter(start, field(unsafe.Offsetof(product.StartStride)), g.loadTile)
		g.JMP(started)
		g.place(zeros)
		for tile := range firstOfA {
			g.zeroTile(tile)
		}
		g.place(started)
		// After the last square of a row comes the first one below.
		next, stride := g.word(column), g.bytes(cStride)
		g.ADDQ(imm(squareBytes), next)
		below := g.word(stride)
		g.SHLQ(imm8(bits.TrailingZeros(simd.SquareSide)), below)
		g.DECQ(left)
		g.CMOVQEQ(below, next)
		g.ADDQ(c, next)
		g.addStrips(g.word(field(unsafe.Offsetof(product.A))), b, steps, func() {
			g.repeat(field(unsafe.Offsetof(product.FetchRows)), func() {
				g.prefetchToWrite(mem{Base: next})
				g.prefetchToWrite(mem{Base: next, Disp: cacheLine})
				g.ADDQ(stride, next)
			})
		})
		eachQuarter(c, cStride, g.storeTile)
		g.ADDQ(imm(squareBytes), column)
	})
	g.releaseTiles()
	g.end()
}

// addStrips adds the products of two strips of A and two of B to the square, and leaves b after its strips.
func (g *generator) addStrips(a, b reg.GPVirtual, steps mem, eachStep func()) {
	second := func(first reg.GPVirtual) reg.GPVirtual {
		r := g.GP64()
		g.IMUL3Q(imm(tileBytes), steps, r)
		g.ADDQ(first, r)
		return r
	}
	strips, line := []reg.GPVirtual{a, second(a), b, second(b)}, g.word(imm(cacheLine))
	at := func(tile int) mem { return mem{Base: strips[tile-firstOfA], Index: line, Scale: 1} }
	g.repeat(steps, func() {
		for square := range firstOfA {
			down, across := square/2, square%2
			if across == 0 {
				g.loadTile(firstOfA+down, at(firstOfA+down))
			}
			if down == 0 {
				g.streamTile(firstOfB+across, at(firstOfB+across))
			}
			g.addTileProducts(square, firstOfA+down, firstOfB+across)
		}
		eachStep()
		for _, strip := range strips {
			g.ADDQ(imm(tileBytes), strip)
		}
	})
	g.MOVQ(strips[3], b)
}

// configureTiles gives all eight tiles their full size, in palette 1.
func (g *generator) configureTiles() {
	const widths, heights = cacheLine * 0x0001_0001, simd.TileSide * 0x0101_0101
	at := g.GP64()
	g.LEAQ(g.table([]uint32{0: 1, 4: widths, widths, widths, widths, 12: heights, heights, 15: 0}), at)
	g.loadTileShapes(mem{Base: at})
}
