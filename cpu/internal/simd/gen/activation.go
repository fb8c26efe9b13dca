package main

import (
	"fmt"
	"math"

	"github.com/gopipe/gopipe/device/kernel"
)

func (g *generator) activations() {
	for _, a := range []struct {
		kind   kernel.Activation
		name   string
		unroll int
		value  func(x vector) vector
		grad   func(dy, at vector) vector
	}{
		{kernel.ReLU, "relu", unrolled, g.relu, g.reluGrad},
		{kernel.GELU, "gelu", 1, g.gelu, g.chain(g.geluSlope)},
		{kernel.SiLU, "silu", 1, g.silu, g.chain(g.siluSlope)},
		{kernel.Tanh, "tanh", 1, g.tanh, g.chain(g.tanhSlope)},
		{kernel.Sigmoid, "sigmoid", 1, g.sigmoid, g.chain(g.sigmoidSlope)},
	} {
		g.assign(fmt.Sprintf("Activate[%d]", a.kind), g.begin(a.name, "(dst, src []float32)"))
		g.mapEach(a.unroll, a.value)

		g.assign(fmt.Sprintf("Slope[%d]", a.kind), g.begin(a.name+"Slope", "(dst, dy, at []float32)"))
		dst, dy, at := g.base("dst"), g.base("dy"), g.base("at")
		g.each(g.length("dst"), a.unroll, func(s span) { s.put(dst, a.grad(s.get(dy), s.get(at))) })
		g.end()
	}
}

func (g *generator) chain(slope func(vector) vector) func(dy, at vector) vector {
	return func(dy, at vector) vector { return g.mul(dy, slope(at)) }
}

func (g *generator) relu(x vector) vector { return g.atLeast(x, g.zero()) }

func (g *generator) reluGrad(dy, at vector) vector {
	zero := g.zero()
	return g.choose(g.compare(at, greater, zero), dy, g.atLeast(at, zero))
}

// normal returns Φ(x) and exp(-x²/2). Φ's tail is Abramowitz and Stegun's 26.2.17, good to 7.5e-8.
func (g *generator) normal(x vector) (cdf, bell vector) {
	const density = 1 / (math.Sqrt2 * math.SqrtPi)
	bell = g.exp(g.mul(g.mul(x, g.float(-0.5)), x))
	t := g.div(g.load(g.float(1)), g.polynomial(g.abs(x), 1, 0.2316419))
	tail := g.mul(g.mul(bell, t),
		g.polynomial(t, 0.319381530*density, -0.356563782*density, 1.781477937*density, -1.821255978*density, 1.330274429*density))
	return g.choose(g.compare(x, less, g.zero()), tail, g.sub(g.load(g.float(1)), tail)), bell
}

func (g *generator) gelu(x vector) vector {
	cdf, _ := g.normal(x)
	return g.mul(x, cdf)
}

func (g *generator) geluSlope(x vector) vector {
	slope, bell := g.normal(x)
	g.VFMADD231PS(g.float(1/(math.Sqrt2*math.SqrtPi)), g.mul(x, bell), slope)
	return slope
}

// logistic returns the sigmoid of |x| and of -|x|, each without cancellation.
func (g *generator) logistic(x vector) (upper, lower vector) {
	e := g.exp(g.apply(g.VORPS, x, g.bits(signBit)))
	upper = g.div(g.load(g.float(1)), g.add(e, g.float(1)))
	return upper, g.mul(e, upper)
}

func (g *generator) sigmoidAndSlope(x vector) (value, slope vector) {
	upper, lower := g.logistic(x)
	return g.choose(g.compare(x, less, g.zero()), lower, upper), g.mul(upper, lower)
}

func (g *generator) sigmoid(x vector) vector {
	upper, lower := g.logistic(x)
	return g.choose(g.compare(x, less, g.zero()), lower, upper)
}

func (g *generator) sigmoidSlope(x vector) vector {
	upper, lower := g.logistic(x)
	return g.mul(upper, lower)
}

func (g *generator) silu(x vector) vector { return g.mul(x, g.sigmoid(x)) }

func (g *generator) siluSlope(x vector) vector {
	value, slope := g.sigmoidAndSlope(x)
	g.VFMADD231PS(x, slope, value)
	return value
}

// tanh uses its series near 0, where the difference of two sigmoids would cancel.
func (g *generator) tanh(x vector) vector {
	upper, lower := g.logistic(g.add(x, x))
	far := g.apply(g.VORPS, g.sub(upper, lower), g.apply(g.VANDPS, x, g.bits(signBit)))
	near := g.mul(x, g.polynomial(g.mul(x, x), 1, -1./3, 2./15, -17./315, 62./2835, -1382./155925))
	return g.choose(g.compare(g.abs(x), less, g.float(0.35)), near, far)
}

func (g *generator) tanhSlope(x vector) vector { return g.mul(g.sigmoidSlope(g.add(x, x)), g.float(4)) }
