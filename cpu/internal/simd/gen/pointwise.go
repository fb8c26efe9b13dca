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

	g.addRows()
	g.dropout()
}

// addRows keeps the sums of a few vectors of columns in registers while it goes down the rows.
func (g *generator) addRows() {
	g.function("AddRows", "(sums, x []float32, rows int)")
	sums, stride := g.base("sums"), g.bytes(g.length("sums"))
	g.eachTurn(g.length("sums"), unrolled, func(turn []span) {
		var totals []vector
		for _, s := range turn {
			totals = append(totals, s.get(sums))
		}
		row := g.base("x")
		g.repeat(g.param("rows"), func() {
			for i, s := range turn {
				g.VADDPS(s.get(row), totals[i], totals[i])
			}
			g.ADDQ(stride, row)
		})
		for i, s := range turn {
			s.put(sums, totals[i])
		}
	})
	g.end()
}

// dropout computes kernel.DropoutBits in every lane.
func (g *generator) dropout() {
	const channelStep, firstFactor, secondFactor = 0x9e3779b9, 0x85ebca6b, 0xc2b2ae35
	g.function("Dropout", "(rowKeys []uint64, dst, src []float32, stride, cols int, firstChannel, threshold uint32, scale float32)")
	keys, dst, src, stride, cols := g.base("rowKeys"), g.base("dst"), g.base("src"), g.stride("stride"), g.param("cols")
	start := g.apply(g.VPMULLD, g.apply(g.VPADDD, g.scalar("firstChannel"), g.laneNumbers()), g.bits(channelStep))
	threshold, scale := g.scalar("threshold"), g.scalar("scale")
	advance := g.load(g.bits(uint32(g.lanes) * channelStep))
	first, second := g.load(g.bits(firstFactor)), g.load(g.bits(secondFactor))
	xorShift := func(x vector, shift int) vector { return g.apply(g.VXORPS, x, g.apply(g.VPSRLD, x, imm8(shift))) }
	g.repeat(g.length("rowKeys"), func() {
		counter, high := g.apply(g.VPADDD, start, g.broadcast(mem{Base: keys})), g.broadcast(mem{Base: keys, Disp: 4})
		g.each(cols, 2, func(s span) {
			bits := g.apply(g.VPMULLD, xorShift(counter, 16), first)
			bits = xorShift(g.apply(g.VPMULLD, g.apply(g.VXORPS, xorShift(bits, 13), high), second), 16)
			g.VPADDD(advance, counter, counter)
			s.put(dst, g.only(g.unsignedAtLeast(bits, threshold), g.mul(s.get(src), scale)))
		})
		g.ADDQ(imm(8), keys)
		g.ADDQ(stride, dst)
		g.ADDQ(stride, src)
	})
	g.end()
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
