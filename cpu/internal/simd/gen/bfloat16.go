package main

import "github.com/mmcloughlin/avo/reg"

func init() {
	families["bfloat16"] = func(g *generator) {
		g.round()
		g.pair()
		if g.wide() {
			g.tiles(true)
		}
	}
}

// roundedUp returns a vector in whose lanes' upper halves are the nearest bfloat16.
func (g *generator) roundedUp(x vector) vector {
	const quiet = 0x0040_0000
	odd := g.apply(g.VANDPS, g.apply(g.VPSRLD, x, imm8(16)), g.bits(1))
	rounded := g.apply(g.VPADDD, g.apply(g.VPADDD, x, g.bits(0x7fff)), odd)
	// Rounding could carry a NaN into the sign, and cutting could leave an infinity.
	return g.choose(g.compare(x, unordered, x), g.apply(g.VORPS, x, g.bits(quiet)), rounded)
}

func (g *generator) upperHalf(x vector) vector { return g.apply(g.VANDPS, x, g.bits(0xffff_0000)) }

// mapRows finishes a function that stores f of each span of the matrix src in dst.
func (g *generator) mapRows(f func(s span, src reg.GPVirtual) vector) {
	dst, dstStride, src, srcStride, cols := g.base("dst"), g.stride("dstStride"), g.base("src"), g.stride("srcStride"), g.param("cols")
	g.repeat(g.param("rows"), func() {
		g.each(cols, 2, func(s span) {
			// The stride is in bytes, so this is four rows on.
			g.PREFETCHT0(s.at(g.beyond(src, srcStride)))
			s.put(dst, f(s, src))
		})
		g.ADDQ(dstStride, dst)
		g.ADDQ(srcStride, src)
	})
	g.end()
}

func (g *generator) round() {
	g.function("Round", "(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)")
	g.mapRows(func(s span, src reg.GPVirtual) vector { return g.upperHalf(g.roundedUp(s.get(src))) })
}

func (g *generator) pair() {
	g.function("Pair", "(dst []float32, dstStride int, src []float32, srcStride, rows, cols, partner int)")
	partner := g.param("partner")
	g.mapRows(func(s span, src reg.GPVirtual) vector {
		low, high := g.roundedUp(s.get(src)), g.roundedUp(s.get(g.beyond(src, partner)))
		return g.apply(g.VORPS, g.apply(g.VPSRLD, low, imm8(16)), g.upperHalf(high))
	})
}
