package main

func (g *generator) norm() {
	g.function("Normalize", "(dst, x, gain, bias []float32, mean, rstd float32)")
	dst, gain, bias, normal := g.base("dst"), g.base("gain"), g.base("bias"), g.normalizer()
	g.each(g.length("dst"), 2, func(s span) {
		y := s.get(bias)
		g.VFMADD231PS(normal(s), s.get(gain), y)
		s.put(dst, y)
	})
	g.end()

	g.normalizeSums()

	g.function("NormalizeGrad", "(dst, dy, x, gain []float32, mean, rstd, shift, tilt float32)")
	dst, dy, gain, normal := g.base("dst"), g.base("dy"), g.base("gain"), g.normalizer()
	rstd, shift, tilt := g.scalar("rstd"), g.scalar("shift"), g.scalar("tilt")
	g.each(g.length("dst"), 2, func(s span) {
		dx := s.get(dy)
		g.VFMSUB213PS(shift, s.get(gain), dx)
		g.VFNMADD231PS(normal(s), tilt, dx)
		s.put(dst, g.mul(dx, rstd))
	})
	g.end()
}

// normalizer returns what computes (x - mean) * rstd from the parameters of those names.
func (g *generator) normalizer() func(span) vector {
	x, mean, rstd := g.base("x"), g.scalar("mean"), g.scalar("rstd")
	return func(s span) vector { return s.within(g.mul(g.sub(s.get(x), mean), rstd)) }
}

func (g *generator) normalizeSums() {
	g.function("NormalizeSums", "(dGain, dBias, dy, x, gain []float32, mean, rstd float32) (sum, moment float32)")
	dGain, dBias, dy, gain, normal := g.base("dGain"), g.base("dBias"), g.base("dy"), g.base("gain"), g.normalizer()
	sums, moments := g.several(2, g.zero), g.several(2, g.zero)
	g.each(g.length("dGain"), 2, func(s span) {
		n, d, gainSum := normal(s), s.get(dy), s.get(dGain)
		g.VFMADD231PS(n, d, gainSum)
		s.put(dGain, gainSum)
		s.put(dBias, g.add(d, s.get(dBias)))
		scaled := g.mul(d, s.get(gain))
		g.VADDPS(scaled, sums[s.slot], sums[s.slot])
		g.VFMADD231PS(scaled, n, moments[s.slot])
	})
	g.reduce(address(g.Return("sum")), g.VADDPS, sums...)
	g.reduce(address(g.Return("moment")), g.VADDPS, moments...)
	g.end()
}
