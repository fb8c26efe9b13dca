package main

import (
	"unsafe"

	"github.com/mmcloughlin/avo/reg"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

// unitLines is the number of cache lines in a unit of a Lookahead.
const unitLines = simd.FetchUnit * floatSize / cacheLine

// fetcher walks along a stretch of a Lookahead.
type fetcher struct {
	g        *generator
	at, step reg.GPVirtual
}

// claim takes units from the Lookahead that list points to. If that is nil or empty, the fetcher stays at idle.
func (g *generator) claim(list op, units, idle reg.GPVirtual) fetcher {
	var queue simd.Lookahead
	var stretch simd.Stretch
	f, l, done := fetcher{g, g.word(idle), g.counter()}, g.word(list), g.newLabel("claimed")
	next := mem{Base: l, Disp: int(unsafe.Offsetof(queue.Next))}
	g.TESTQ(l, l)
	g.JZ(done)
	s := g.word(next)
	g.CMPQ(s, mem{Base: l, Disp: int(unsafe.Offsetof(queue.Count))})
	g.JGE(done)
	g.IMUL3Q(imm(int(unsafe.Sizeof(stretch))), s, s)
	field := func(offset uintptr) mem {
		return mem{Base: l, Index: s, Scale: 1, Disp: int(unsafe.Offsetof(queue.Stretches) + offset)}
	}
	g.MOVQ(field(unsafe.Offsetof(stretch.At)), f.at)
	g.MOVQ(field(unsafe.Offsetof(stretch.Step)), f.step)
	distance := g.word(units)
	g.IMULQ(f.step, distance)
	g.ADDQ(distance, field(unsafe.Offsetof(stretch.At)))
	g.SUBQ(units, field(unsafe.Offsetof(stretch.Units)))
	g.JG(done)
	g.INCQ(next)
	g.place(done)
	return f
}

// fetch asks for one line of the current unit, and after the last moves on.
func (f fetcher) fetch(line int) {
	f.g.PREFETCHT1(mem{Base: f.at, Disp: line * cacheLine})
	if line == unitLines-1 {
		f.g.ADDQ(f.step, f.at)
	}
}
