package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/reg"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

const packSignature = "(dst, src []float32, stride, rows, cols int)"

// packRows emits a walk down the rows of src. For each, row copies from its start to the row's
// place in the first block of dst, whose rows are step elements apart and whose blocks are jump bytes apart.
func (g *generator) packRows(step int, row func(to, from, jump reg.GPVirtual)) {
	dst, src, stride, jump := g.base("dst"), g.base("src"), g.stride("stride"), g.param("rows")
	g.SHLQ(imm8(bits.TrailingZeros(uint(step*floatSize))), jump)
	g.repeat(g.param("rows"), func() {
		row(g.word(dst), g.word(src), jump)
		g.ADDQ(stride, src)
		g.ADDQ(imm(step*floatSize), dst)
	})
	g.end()
}

// prefetchRows asks for the same columns some rows on, since hardware does not follow long strides.
func (g *generator) prefetchRows(from, stride reg.GPVirtual, lines int) {
	for line := range lines {
		g.PREFETCHT0(mem{Base: from, Index: stride, Scale: 8, Disp: line * cacheLine})
	}
}

func (g *generator) packPanels() {
	g.function("PackPanels", packSignature)
	panel := g.panelVectors * g.lanes
	panels, rest, stride := g.param("cols"), g.param("cols"), g.stride("stride")
	g.SHRQ(imm8(bits.TrailingZeros(uint(panel))), panels)
	g.ANDQ(imm(panel-1), rest)
	g.packRows(panel, func(to, from, jump reg.GPVirtual) {
		g.repeat(panels, func() {
			g.prefetchRows(from, stride, panel*floatSize/cacheLine)
			for at := 0; at < panel*floatSize; at += g.lanes * floatSize {
				g.VMOVUPS(g.load(mem{Base: from, Disp: at}), mem{Base: to, Disp: at})
			}
			g.ADDQ(imm(panel*floatSize), from)
			g.ADDQ(jump, to)
		})
		g.each(rest, 1, func(s span) { g.VMOVUPS(s.get(from), s.at(to)) })
	})
}

func (g *generator) packStrips() {
	g.function("PackStrips", packSignature)
	stride := g.stride("stride")
	g.packRows(simd.StripStep, func(to, from, jump reg.GPVirtual) {
		g.prefetchRows(from, stride, simd.PackedColumns*floatSize/cacheLine+1)
		next := func(v vector) {
			g.VMOVUPS(v, mem{Base: to})
			g.ADDQ(imm(simd.StripRows*floatSize), from)
			g.ADDQ(jump, to)
		}
		// A vector reaches past its strip, so the last ones in a row are masked.
		done, cols, unmasked := g.counter(), g.param("cols"), g.param("cols")
		g.SUBQ(imm(g.lanes-1), unmasked)
		g.upTo(done, unmasked, simd.StripRows, func() { next(g.load(mem{Base: from})) })
		g.upTo(done, cols, simd.StripRows, func() {
			left := g.word(cols)
			g.SUBQ(done, left)
			next(g.loadMasked(mem{Base: from}, g.firstLanes(left)))
		})
	})
}
