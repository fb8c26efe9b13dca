package main

import (
	"github.com/mmcloughlin/avo/reg"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

const transposeSignature = "(dst *float32, dstStride int, src *float32, srcStride, rows, cols int)"

// These make VSHUFF32X4 take every other quarter of two vectors.
const evenQuarters, oddQuarters = 0b10_00_10_00, 0b11_01_11_01

// transpose emits the transposition of up to a Group of rows, four columns a turn. The last row
// stands in for those that are missing.
func (g *generator) transpose() {
	g.function("transposeGroup", transposeSignature)
	count, srcStride := g.param("rows"), g.stride("srcStride")
	rows := []reg.GPVirtual{g.param("src")}
	for i := 1; i < simd.Group; i++ {
		row := g.GP64()
		g.LEAQ(mem{Base: rows[i-1], Index: srcStride, Scale: 1}, row)
		g.CMPQ(count, imm(i))
		g.CMOVQLE(rows[i-1], row)
		rows = append(rows, row)
	}
	dst, dstStride, column := g.param("dst"), g.stride("dstStride"), g.counter()
	g.upTo(column, g.param("cols"), 4, func() {
		midLine, nextGroup := g.newLabel("midLine"), g.GP64()
		g.TESTQ(imm(cacheLine/floatSize-1), column)
		g.JNZ(midLine)
		g.LEAQ(mem{Base: column, Index: srcStride, Scale: simd.Group / floatSize}, nextGroup)
		for _, row := range rows {
			g.PREFETCHT0(mem{Base: row, Index: nextGroup, Scale: floatSize})
		}
		g.place(midLine)
		var in [4]vector
		for i := range in {
			in[i] = g.YMM()
			g.VBROADCASTF128(mem{Base: rows[i], Index: column, Scale: floatSize}, in[i])
			g.VINSERTF128(imm8(1), mem{Base: rows[i+4], Index: column, Scale: floatSize}, in[i], in[i])
		}
		for _, column := range g.transposeQuarters(in) {
			g.VMOVUPS(column, mem{Base: dst})
			g.ADDQ(dstStride, dst)
		}
	})
	g.end()
}

// transposeQuarters transposes the square that four vectors have in each 128 bits.
func (g *generator) transposeQuarters(in [4]vector) (out []vector) {
	for _, interleave := range []func(...op){g.VUNPCKLPS, g.VUNPCKHPS} {
		upper, lower := g.apply(interleave, in[0], in[1]), g.apply(interleave, in[2], in[3])
		out = append(out, g.apply(g.VUNPCKLPD, upper, lower), g.apply(g.VUNPCKHPD, upper, lower))
	}
	return out
}

// transposeLines is transpose for up to two Groups of rows and a cache line of columns a turn. It visits
// each line once, so it does not suffer where the rows of either matrix compete for the same cache sets.
func (g *generator) transposeLines() {
	g.function("transposeLines", transposeSignature)
	dst, dstStride, src, srcStride := g.param("dst"), g.stride("dstStride"), g.param("src"), g.stride("srcStride")
	last, below := g.param("rows"), g.word(srcStride)
	g.DECQ(last)
	g.IMULQ(srcStride, last)
	g.ADDQ(src, last)
	g.SHLQ(imm8(4), below)
	g.upTo(g.counter(), g.param("cols"), g.lanes, func() {
		// in[half][group][i] holds that half of the columns of the group's rows i and i + 4.
		var in [2][2][4]vector
		row := g.word(src)
		for i := range g.lanes {
			g.PREFETCHT1(mem{Base: row, Index: below, Scale: 1})
			for half := range in {
				to, from := &in[half][i/simd.Group][i%4], mem{Base: row, Disp: half * simd.Group * floatSize}
				if i%simd.Group < 4 {
					*to = g.vector()
					g.VBROADCASTF64X4(from, *to)
				} else {
					g.VINSERTF64X4(imm8(1), from, *to, *to)
				}
			}
			g.ADDQ(srcStride, row)
			g.CMPQ(row, last)
			g.CMOVQHI(last, row)
		}
		for _, half := range in {
			upper, lower := g.transposeQuarters(half[0]), g.transposeQuarters(half[1])
			for _, quarters := range []int{evenQuarters, oddQuarters} {
				for i := range upper {
					column := g.vector()
					g.VSHUFF32X4(imm8(quarters), lower[i], upper[i], column)
					g.VMOVUPS(column, mem{Base: dst})
					g.ADDQ(dstStride, dst)
				}
			}
		}
		g.ADDQ(imm(cacheLine), src)
		g.ADDQ(imm(cacheLine), last)
	})
	g.end()
}
