package main

import (
	"log"
	"math"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type (
	op     = operand.Op
	vector = reg.VecVirtual
	mem    = operand.Mem
)

const (
	floatSize = 4
	// lengthOfSlice is where a slice keeps its length.
	lengthOfSlice = 8
)

func imm(n int) op { return operand.I32(n) }

func imm8(n int) op { return operand.U8(n) }

func address(c gotypes.Component) mem {
	basic, err := c.Resolve()
	if err != nil {
		log.Fatal(err)
	}
	return basic.Addr
}

// word loads a 64-bit register from a register or memory.
func (g *generator) word(from op) reg.GPVirtual {
	r := g.GP64()
	g.MOVQ(from, r)
	return r
}

func (g *generator) param(name string) reg.GPVirtual { return g.word(address(g.Param(name))) }

func (g *generator) base(slice string) reg.GPVirtual { return g.word(address(g.Param(slice).Base())) }

func (g *generator) length(slice string) reg.GPVirtual { return g.word(address(g.Param(slice).Len())) }

// bytes loads a count of float32 as a count of bytes.
func (g *generator) bytes(from op) reg.GPVirtual {
	r := g.word(from)
	g.SHLQ(imm8(2), r)
	return r
}

func (g *generator) stride(name string) reg.GPVirtual { return g.bytes(address(g.Param(name))) }

// scalar loads a 32-bit parameter into every lane.
func (g *generator) scalar(name string) vector { return g.broadcast(address(g.Param(name))) }

func (g *generator) broadcast(from op) vector {
	v := g.vector()
	g.VBROADCASTSS(from, v)
	return v
}

// spread copies a 32-bit register to every lane.
func (g *generator) spread(r op) vector {
	x := g.XMM()
	g.VMOVD(r, x)
	return g.broadcast(x)
}

// table returns the place of a vector with the given lanes.
func (g *generator) table(lanes []uint32) mem {
	at := 0
	for at < len(g.constants) && !slices.Equal(g.constants[at:min(at+len(lanes), len(g.constants))], lanes) {
		at += g.lanes
	}
	if at == len(g.constants) {
		g.constants = append(g.constants, lanes...)
	}
	return operand.NewDataAddr(operand.NewStaticSymbol("constants"+g.suffix), at*floatSize)
}

func (g *generator) bits(x uint32) mem { return g.table(slices.Repeat([]uint32{x}, g.lanes)) }

func (g *generator) bits64(x uint64) mem {
	return g.table(slices.Repeat([]uint32{uint32(x), uint32(x >> 32)}, g.lanes/2))
}

func (g *generator) float(x float64) mem { return g.bits(math.Float32bits(float32(x))) }

func (g *generator) constantTable() {
	if len(g.constants) == 0 {
		return
	}
	g.StaticGlobal("constants" + g.suffix)
	g.DataAttributes(attr.RODATA | attr.NOPTR)
	for pair := range slices.Chunk(g.constants, 2) {
		g.AppendDatum(operand.U64(uint64(pair[1])<<32 | uint64(pair[0])))
	}
}
