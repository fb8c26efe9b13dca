package main

import (
	"github.com/mmcloughlin/avo/reg"
)

const signBit = 1 << 31

func (g *generator) vector() vector {
	if g.wide() {
		return g.ZMM()
	}
	return g.YMM()
}

func (g *generator) zero() vector {
	v := g.vector()
	g.VXORPS(v, v, v)
	return v
}

func (g *generator) load(from op) vector {
	v := g.vector()
	g.VMOVUPS(from, v)
	return v
}

// apply returns a new vector that holds a ∘ b. Only b may be in memory.
func (g *generator) apply(instruction func(...op), a vector, b op) vector {
	v := g.vector()
	instruction(b, a, v)
	return v
}

func (g *generator) add(a vector, b op) vector { return g.apply(g.VADDPS, a, b) }

func (g *generator) sub(a vector, b op) vector { return g.apply(g.VSUBPS, a, b) }

func (g *generator) mul(a vector, b op) vector { return g.apply(g.VMULPS, a, b) }

func (g *generator) div(a vector, b op) vector { return g.apply(g.VDIVPS, a, b) }

func (g *generator) abs(x vector) vector { return g.apply(g.VANDPS, x, g.bits(signBit-1)) }

// atLeast and atMost keep a NaN in x, because the instructions then return their second source.
func (g *generator) atLeast(x, bound vector) vector { return g.apply(g.VMAXPS, bound, x) }

func (g *generator) atMost(x, bound vector) vector { return g.apply(g.VMINPS, bound, x) }

// polynomial returns the sum of coefficients[i] * x^i.
func (g *generator) polynomial(x vector, coefficients ...float64) vector {
	p := g.load(g.float(coefficients[len(coefficients)-1]))
	for i := len(coefficients) - 2; i >= 0; i-- {
		g.VFMADD213PS(g.float(coefficients[i]), x, p)
	}
	return p
}

// The predicates of VCMPPS. Only unordered holds for NaN.
const (
	unordered = 0x03
	less      = 0x11
	greater   = 0x1e
)

// mask marks lanes: in an opmask register with AVX-512, and else by the sign bits of a vector.
type mask = reg.Register

func (g *generator) newMask() mask {
	if g.wide() {
		return g.K()
	}
	return g.YMM()
}

func (g *generator) compare(a vector, predicate int, b op) mask {
	m := g.newMask()
	g.VCMPPS(imm8(predicate), b, a, m)
	return m
}

func (g *generator) choose(m mask, marked op, otherwise vector) vector {
	v := g.vector()
	if g.wide() {
		g.VBLENDMPS(marked, otherwise, m, v)
	} else {
		g.VBLENDVPS(m, marked, otherwise, v)
	}
	return v
}

// only zeroes the lanes that m does not mark.
func (g *generator) only(m mask, x vector) vector {
	if !g.wide() {
		return g.apply(g.VANDPS, x, m)
	}
	v := g.vector()
	g.VMOVAPS_Z(x, m, v)
	return v
}

// firstLanes marks the first n lanes, for n up to a vector's.
func (g *generator) firstLanes(n reg.GPVirtual) mask {
	if g.wide() {
		bits, m := g.GP32(), g.K()
		g.MOVL(imm(-1), bits)
		g.BZHIL(n.As32(), bits, bits)
		g.KMOVW(bits, m)
		return m
	}
	return g.apply(g.VPCMPGTD, g.spread(n.As32()), g.laneNumbers())
}

func (g *generator) laneNumbers() mem {
	lanes := make([]uint32, g.lanes)
	for lane := range lanes {
		lanes[lane] = uint32(lane)
	}
	return g.table(lanes)
}

// loadMasked reads only the lanes that m marks, or all if it is nil; the others are 0.
func (g *generator) loadMasked(from mem, m mask) vector {
	if m == nil {
		return g.load(from)
	}
	v := g.vector()
	if g.wide() {
		g.VMOVUPS_Z(from, m, v)
	} else {
		g.VMASKMOVPS(from, m, v)
	}
	return v
}

func (g *generator) storeMasked(to mem, m mask, v vector) {
	switch {
	case m == nil:
		g.VMOVUPS(v, to)
	case g.wide():
		g.VMOVUPS(v, m, to)
	default:
		g.VMASKMOVPS(v, m, to)
	}
}

// fold combines the vectors, then their halves, until 128 bits are left.
func (g *generator) fold(instruction func(...op), vectors []vector) vector {
	for n := len(vectors) / 2; n >= 1; n /= 2 {
		for i := range n {
			instruction(vectors[i+n], vectors[i], vectors[i])
		}
	}
	v, upper := vectors[0], g.vector()
	if g.wide() {
		g.VEXTRACTF64X4(imm8(1), v, upper.AsY())
		instruction(upper.AsY(), v.AsY(), v.AsY())
	}
	x := g.XMM()
	g.VEXTRACTF128(imm8(1), v.AsY(), x)
	instruction(v.AsX(), x, x)
	return x
}

// reduced combines all lanes of a power of two of vectors, which it overwrites, in the first lane of its result.
func (g *generator) reduced(instruction func(...op), vectors []vector) vector {
	x, other := g.fold(instruction, vectors), g.XMM()
	g.VMOVHLPS(x, x, other)
	instruction(other, x, x)
	g.VMOVSHDUP(x, other)
	instruction(other, x, x)
	return x
}

func (g *generator) reduce(to mem, instruction func(...op), vectors ...vector) {
	g.VMOVSS(g.reduced(instruction, vectors), to)
}
