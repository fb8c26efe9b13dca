package main

import (
	"slices"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// unrolled is the number of vectors a turn in loops so light that counting would show.
const unrolled = 4

// span is one vector's worth of a loop over slices.
type span struct {
	g     *generator
	index reg.GPVirtual
	// slot is the span's place in an unrolled turn.
	slot int
	// tail marks the lanes within the slices; nil for all.
	tail mask
}

func (s span) at(base reg.Register) mem {
	return mem{Base: base, Index: s.index, Scale: floatSize, Disp: s.slot * s.g.lanes * floatSize}
}

func (s span) get(base reg.Register) vector { return s.g.loadMasked(s.at(base), s.tail) }

func (s span) put(base reg.Register, v vector) { s.g.storeMasked(s.at(base), s.tail, v) }

// within zeroes the lanes past the end of the slices.
func (s span) within(v vector) vector {
	if s.tail == nil {
		return v
	}
	return s.g.only(s.tail, v)
}

// each emits body for every vector of n elements. The last few elements go through the same
// instructions under a mask, so that an element's result does not depend on its place.
func (g *generator) each(n reg.GPVirtual, unroll int, body func(span)) {
	g.eachTurn(n, unroll, func(turn []span) {
		for _, s := range turn {
			body(s)
		}
	})
}

// eachTurn is each for a body that takes all the spans of a turn together.
func (g *generator) eachTurn(n reg.GPVirtual, unroll int, body func([]span)) {
	index, done := g.counter(), g.newLabel("done")
	for _, count := range slices.Compact([]int{unroll, 1}) {
		turn := make([]span, count)
		for slot := range turn {
			turn[slot] = span{g: g, index: index, slot: slot}
		}
		end := g.word(n)
		g.ANDQ(imm(-count*g.lanes), end)
		g.upTo(index, end, count*g.lanes, func() { body(turn) })
		g.CMPQ(index, n)
		g.JE(done)
	}
	left := g.word(n)
	g.SUBQ(index, left)
	body([]span{{g: g, index: index, tail: g.firstLanes(left)}})
	g.place(done)
}

// wholeVectors is each for an n that is a multiple of the lanes.
func (g *generator) wholeVectors(n reg.GPVirtual, body func(span)) {
	index := g.counter()
	g.upTo(index, n, g.lanes, func() { body(span{g: g, index: index}) })
}

func (g *generator) counter() reg.GPVirtual {
	r := g.GP64()
	g.XORL(r.As32(), r.As32())
	return r
}

// upTo emits: for ; index < end; index += step { body }.
func (g *generator) upTo(index reg.GPVirtual, end op, step int, body func()) {
	loop, done := g.newLabel("loop"), g.newLabel("done")
	g.CMPQ(index, end)
	g.JGE(done)
	g.place(loop)
	body()
	g.ADDQ(imm(step), index)
	g.CMPQ(index, end)
	g.JLT(loop)
	g.place(done)
}

// repeat emits body count times, which may be none.
func (g *generator) repeat(count op, body func()) {
	left, loop, done := g.word(count), g.newLabel("loop"), g.newLabel("done")
	g.TESTQ(left, left)
	g.JZ(done)
	g.place(loop)
	body()
	g.DECQ(left)
	g.JNZ(loop)
	g.place(done)
}

func (g *generator) place(label operand.LabelRef) { g.Label(string(label)) }

// mapEach finishes a function with dst[i] = f(src[i]).
func (g *generator) mapEach(unroll int, f func(x vector) vector) {
	dst, src := g.base("dst"), g.base("src")
	g.each(g.length("dst"), unroll, func(s span) { s.put(dst, f(s.get(src))) })
	g.end()
}

func (g *generator) several(n int, newVector func() vector) []vector {
	var vectors []vector
	for range n {
		vectors = append(vectors, newVector())
	}
	return vectors
}
