package main

import "math"

const (
	fractionBits = 23
	exponentBias = 127
)

// exp returns e^x for x <= 0 or NaN, within 2 units in the last place, and 0 below about -87.7.
func (g *generator) exp(x vector) vector {
	// Adding rounder leaves round(x / ln 2) + exponentBias in the low bits.
	const rounder = 0x1.8p23 + exponentBias
	// ln2High is short, so that its product with that integer is exact.
	const ln2High = 0x1.62e4p-1
	r := g.atLeast(x, g.load(g.float(-88)))
	shifted := g.load(g.float(rounder))
	g.VFMADD231PS(g.float(math.Log2E), r, shifted)
	n := g.sub(shifted, g.float(rounder))
	g.VFNMADD231PS(g.float(ln2High), n, r)
	g.VFNMADD231PS(g.float(math.Ln2-ln2High), n, r)
	series := g.polynomial(r, 1, 1, 1./2, 1./6, 1./24, 1./120, 1./720, 1./5040)
	return g.mul(series, g.apply(g.VPSLLD, shifted, imm8(fractionBits)))
}

// log returns ln x for a normal x > 0, and NaN for NaN.
func (g *generator) log(x vector) vector {
	// With x = 2^n * m and m within a factor of sqrt 2 of 1, ln m = 2 atanh((m-1) / (m+1)).
	n := g.apply(g.VPSRAD, g.apply(g.VPSUBD, x, g.float(math.Sqrt2/2)), imm8(fractionBits))
	m := g.apply(g.VPSUBD, x, g.apply(g.VPSLLD, n, imm8(fractionBits)))
	s := g.div(g.sub(m, g.float(1)), g.add(m, g.float(1)))
	result := g.mul(s, g.polynomial(g.mul(s, s), 2, 2./3, 2./5, 2./7, 2./9))
	g.VCVTDQ2PS(n, n)
	g.VFMADD231PS(g.float(math.Ln2), n, result)
	return g.add(result, g.sub(x, x))
}
