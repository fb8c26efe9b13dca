package main

import (
	"unsafe"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

func init() {
	families["optimizer"] = func(g *generator) {
		g.adamW()
		g.sgd()
	}
}

func (g *generator) adamW() {
	g.function("AdamW", "(params, grads, m, v []float32, step *AdamStep)")
	params, grads, m, v, step := g.base("params"), g.base("grads"), g.base("m"), g.base("v"), g.param("step")
	var layout simd.AdamStep
	field := func(offset uintptr) vector { return g.broadcast(mem{Base: step, Disp: int(offset)}) }
	gradFactor, epsilon := field(unsafe.Offsetof(layout.GradFactor)), field(unsafe.Offsetof(layout.Epsilon))
	beta1, rest1 := field(unsafe.Offsetof(layout.Beta1)), field(unsafe.Offsetof(layout.Rest1))
	beta2, rest2 := field(unsafe.Offsetof(layout.Beta2)), field(unsafe.Offsetof(layout.Rest2))
	keep, rate := field(unsafe.Offsetof(layout.Keep)), field(unsafe.Offsetof(layout.Rate))
	rootFactor, l2 := field(unsafe.Offsetof(layout.RootFactor)), field(unsafe.Offsetof(layout.L2))
	g.eachParameter(func(s span) {
		grad := g.mul(s.get(grads), gradFactor)
		g.VFMADD231PS(s.get(params), l2, grad)
		s.put(grads, g.zero())
		mean := g.mul(s.get(m), beta1)
		g.VFMADD231PS(grad, rest1, mean)
		s.put(m, mean)
		square := g.mul(s.get(v), beta2)
		g.VFMADD231PS(g.mul(grad, rest2), grad, square)
		s.put(v, square)
		g.VSQRTPS(square, square)
		g.VFMADD213PS(epsilon, rootFactor, square)
		direction, param := g.div(mean, square), g.mul(s.get(params), keep)
		g.VFNMADD231PS(direction, rate, param)
		s.put(params, param)
	})
}

func (g *generator) sgd() {
	g.function("SGD", "(params, grads, velocity []float32, step *SGDStep)")
	params, grads, velocity, step := g.base("params"), g.base("grads"), g.base("velocity"), g.param("step")
	var layout simd.SGDStep
	field := func(offset uintptr) vector { return g.broadcast(mem{Base: step, Disp: int(offset)}) }
	gradFactor, l2 := field(unsafe.Offsetof(layout.GradFactor)), field(unsafe.Offsetof(layout.L2))
	momentum := field(unsafe.Offsetof(layout.Momentum))
	gradRate, velocityRate := field(unsafe.Offsetof(layout.GradRate)), field(unsafe.Offsetof(layout.VelocityRate))
	g.eachParameter(func(s span) {
		param, grad, speed := s.get(params), g.mul(s.get(grads), gradFactor), s.get(velocity)
		g.VFMADD231PS(param, l2, grad)
		g.VFMADD213PS(grad, momentum, speed)
		s.put(velocity, speed)
		s.put(grads, g.zero())
		move := g.mul(grad, gradRate)
		g.VFMADD231PS(speed, velocityRate, move)
		s.put(params, g.sub(param, move))
	})
}

// eachParameter finishes a function with body, in which subnormal numbers count as 0. A moment that no gradient
// feeds decays to one and stays there, and some processors take a hundred cycles for each.
func (g *generator) eachParameter(body func(span)) {
	const flushToZero, subnormalsAreZero = 1 << 15, 1 << 6
	usual, hasty, mode := g.AllocLocal(floatSize), g.AllocLocal(floatSize), g.GP32()
	g.VSTMXCSR(usual)
	g.MOVL(usual, mode)
	g.ORL(imm(flushToZero|subnormalsAreZero), mode)
	g.MOVL(mode, hasty)
	g.VLDMXCSR(hasty)
	g.each(g.length("params"), 1, body)
	g.VLDMXCSR(usual)
	g.end()
}
