package main

func (g *generator) pointwise() {
	g.function("Add", "(dst, a, b []float32)")
	dst, a, b := g.base("dst"), g.base("a"), g.base("b")
	g.each(g.length("dst"), unrolled, func(s span) { s.put(dst, g.add(s.get(a), s.get(b))) })
	g.end()

	g.function("AddScaled", "(dst, src []float32, scale float32)")
	dst, src, scale := g.base("dst"), g.base("src"), g.scalar("scale")
	g.each(g.length("dst"), unrolled, func(s span) {
		sum := s.get(dst)
		g.VFMADD231PS(s.get(src), scale, sum)
		s.put(dst, sum)
	})
	g.end()

	g.function("Scale", "(dst, src []float32, scale float32)")
	scale = g.scalar("scale")
	g.mapEach(unrolled, func(x vector) vector { return g.mul(x, scale) })

	g.function("Affine", "(dst, src []float32, scale, shift float32)")
	scale, shift := g.scalar("scale"), g.scalar("shift")
	g.mapEach(unrolled, func(x vector) vector {
		g.VFMADD213PS(shift, scale, x)
		return x
	})

	g.dropout()
}

// dropout computes kernel.DropoutBits in every lane.
func (g *generator) dropout() {
	const channelStep, firstFactor, secondFactor = 0x9e3779b9, 0x85ebca6b, 0xc2b2ae35
	g.function("Dropout", "(dst, src []float32, rowKey uint64, firstChannel, threshold uint32, scale float32)")
	key, low := g.param("rowKey"), g.GP32()
	g.MOVL(address(g.Param("firstChannel")), low)
	g.IMUL3L(imm(channelStep-1<<32), low, low)
	g.ADDL(key.As32(), low)
	g.SHRQ(imm8(32), key)
	spread := func(r op) vector {
		x := g.XMM()
		g.VMOVD(r, x)
		return g.broadcast(x)
	}
	steps := make([]uint32, g.lanes)
	for lane := range steps {
		steps[lane] = uint32(lane) * channelStep
	}
	counter, high := g.apply(g.VPADDD, spread(low), g.table(steps)), spread(key.As32())
	threshold, scale := g.scalar("threshold"), g.scalar("scale")
	advance := g.load(g.bits(uint32(g.lanes) * channelStep))
	first, second := g.load(g.bits(firstFactor)), g.load(g.bits(secondFactor))
	xorShift := func(x vector, shift int) vector { return g.apply(g.VXORPS, x, g.apply(g.VPSRLD, x, imm8(shift))) }
	g.mapEach(1, func(x vector) vector {
		bits := g.apply(g.VPMULLD, xorShift(counter, 16), first)
		bits = xorShift(g.apply(g.VPMULLD, g.apply(g.VXORPS, xorShift(bits, 13), high), second), 16)
		g.VPADDD(advance, counter, counter)
		return g.only(g.unsignedAtLeast(bits, threshold), g.mul(x, scale))
	})
}

func (g *generator) unsignedAtLeast(a, b vector) mask {
	if !g.wide() {
		return g.apply(g.VPCMPEQD, a, g.apply(g.VPMAXUD, a, b))
	}
	const notLess = 5
	m := g.K()
	g.VPCMPUD(imm8(notLess), b, a, m)
	return m
}
