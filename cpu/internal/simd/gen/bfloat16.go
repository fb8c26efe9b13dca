package main

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/mmcloughlin/avo/reg"
)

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

// addPairProducts emits VDPBF16PS, which neither avo nor Go's assembler knows. An instruction with
// the same operands stands in for it until registers are chosen and spellPairProducts encodes it.
func (g *generator) addPairProducts(operands ...op) { g.VPDPWSSD(operands...) }

var standIn = regexp.MustCompile(`VPDPWSSD +Z(\d+), Z(\d+), Z(\d+)`)

func spellPairProducts(code []byte) []byte {
	return standIn.ReplaceAllFunc(code, func(instruction []byte) []byte {
		var registers [3]uint32
		for i, digits := range standIn.FindSubmatch(instruction)[1:] {
			n, _ := strconv.Atoi(string(digits))
			registers[i] = uint32(n)
		}
		second, first, sum := registers[0], registers[1], registers[2]
		inverted := func(register uint32, bit int) uint32 { return ^register >> bit & 1 }
		// EVEX.512.F3.0F38.W0 52 /r
		p0 := inverted(sum, 3)<<7 | inverted(second, 4)<<6 | inverted(second, 3)<<5 | inverted(sum, 4)<<4 | 0b0010
		p1 := ^first&15<<3 | 0b110
		p2 := 0b100_0000 | inverted(first, 4)<<3
		modRM := 0b1100_0000 | sum&7<<3 | second&7
		return fmt.Appendf(nil, "LONG $%#08x; WORD $%#04x // VDPBF16PS Z%d, Z%d, Z%d", 0x62|p0<<8|p1<<16|p2<<24, 0x52|modRM<<8, second, first, sum)
	})
}
