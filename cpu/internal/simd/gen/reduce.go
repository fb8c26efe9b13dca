package main

import "math"

func (g *generator) result() mem { return address(g.ReturnIndex(0)) }

func (g *generator) reductions() {
	g.function("Sum", "(x []float32) float32")
	x, sums := g.base("x"), g.several(unrolled, g.zero)
	g.each(g.length("x"), unrolled, func(s span) { g.VADDPS(s.get(x), sums[s.slot], sums[s.slot]) })
	g.reduce(g.result(), g.VADDPS, sums...)
	g.end()

	g.largest()
	g.sumSquares()
}

func (g *generator) minusInfinity() vector { return g.load(g.float(math.Inf(-1))) }

// raise sets top to the larger of it and x, and leaves it where x is NaN.
func (g *generator) raise(top, x vector) { g.VMAXPS(top, x, top) }

func (g *generator) largest() {
	g.function("Max", "(x []float32) float32")
	x, tops := g.base("x"), g.several(unrolled, g.minusInfinity)
	g.each(g.length("x"), unrolled, func(s span) {
		v := s.get(x)
		if s.tail != nil {
			v = g.choose(s.tail, v, tops[0])
		}
		g.raise(tops[s.slot], v)
	})
	g.reduce(g.result(), g.VMAXPS, tops...)
	g.end()
}

// halves returns the lower and upper half of v.
func (g *generator) halves(v vector) [2]op {
	if g.wide() {
		upper := g.YMM()
		g.VEXTRACTF64X4(imm8(1), v, upper)
		return [2]op{v.AsY(), upper}
	}
	upper := g.XMM()
	g.VEXTRACTF128(imm8(1), v, upper)
	return [2]op{v.AsX(), upper}
}

func (g *generator) sumSquares() {
	g.function("SumSquares", "(x []float32) float64")
	x, sums := g.base("x"), g.several(2*unrolled, g.zero)
	g.each(g.length("x"), unrolled, func(s span) {
		for i, half := range g.halves(s.get(x)) {
			double := g.vector()
			g.VCVTPS2PD(half, double)
			g.VFMADD231PD(double, double, sums[2*s.slot+i])
		}
	})
	pair := g.fold(g.VADDPD, sums)
	g.VHADDPD(pair, pair, pair)
	g.VMOVSD(pair, g.result())
	g.end()
}
