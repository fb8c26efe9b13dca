package main

import "github.com/mmcloughlin/avo/reg"

// normRows is some rows of a layer norm. Each pass over them is a loop of its own, so that rows do not wait for each other's sums.
type normRows struct {
	g          *generator
	gain, cols reg.GPVirtual
	// count holds cols as a float.
	count vector
}

func (g *generator) beginNorm(name, signature string) normRows {
	g.function(name, signature)
	n := normRows{g: g, gain: g.base("gain"), cols: g.length("gain"), count: g.XMM()}
	g.VMOVD(n.cols.As32(), n.count)
	g.VCVTDQ2PS(n.count, n.count)
	return n
}

// pass emits body for each row, with its two stats and pointers to that row of the named matrices.
func (n normRows) pass(body func(stats [2]mem, rows ...reg.GPVirtual), matrices ...string) {
	stats, count := n.g.base("stats"), n.g.length("stats")
	var rows []reg.GPVirtual
	for _, matrix := range matrices {
		rows = append(rows, n.g.base(matrix))
	}
	n.g.SHRQ(imm8(1), count)
	n.g.repeat(count, func() {
		body([2]mem{{Base: stats}, {Base: stats, Disp: floatSize}}, rows...)
		n.g.ADDQ(imm(2*floatSize), stats)
		for _, row := range rows {
			n.g.skipFloats(row, n.cols)
		}
	})
}

// mean returns the sum of all lanes over cols, in the first lane.
func (n normRows) mean(sums []vector) vector {
	total := n.g.reduced(n.g.VADDPS, sums)
	n.g.VDIVSS(n.count, total, total)
	return total
}

func (n normRows) normal(s span, x reg.GPVirtual, mean, rstd vector) vector {
	return s.within(n.g.mul(n.g.sub(s.get(x), mean), rstd))
}

func (g *generator) norm() {
	g.normalize()
	g.normalizeGrad()
}

func (g *generator) normalize() {
	n := g.beginNorm("Normalize", "(stats, y, x, gain, bias []float32, epsilon float32)")
	n.pass(func(stats [2]mem, x ...reg.GPVirtual) {
		sums := g.several(unrolled, g.zero)
		g.each(n.cols, unrolled, func(s span) { g.VADDPS(s.get(x[0]), sums[s.slot], sums[s.slot]) })
		g.VMOVSS(n.mean(sums), stats[0])
	}, "x")
	n.pass(func(stats [2]mem, rows ...reg.GPVirtual) {
		mean, squares := g.broadcast(stats[0]), g.several(unrolled, g.zero)
		g.each(n.cols, unrolled, func(s span) {
			g.prefetchToWrite(s.at(rows[1]))
			distance := s.within(g.sub(s.get(rows[0]), mean))
			g.VFMADD231PS(distance, distance, squares[s.slot])
		})
		deviation, one := n.mean(squares), g.XMM()
		g.VADDSS(address(g.Param("epsilon")), deviation, deviation)
		g.VSQRTSS(deviation, deviation, deviation)
		g.VMOVSS(g.float(1), one)
		g.VDIVSS(deviation, one, one)
		g.VMOVSS(one, stats[1])
	}, "x", "y")
	bias := g.base("bias")
	n.pass(func(stats [2]mem, rows ...reg.GPVirtual) {
		mean, rstd := g.broadcast(stats[0]), g.broadcast(stats[1])
		g.each(n.cols, unrolled, func(s span) {
			result := s.get(bias)
			g.VFMADD231PS(n.normal(s, rows[0], mean, rstd), s.get(n.gain), result)
			s.put(rows[1], result)
		})
	}, "x", "y")
	g.end()
}

func (g *generator) normalizeGrad() {
	n := g.beginNorm("NormalizeGrad", "(stats, dx, dGain, dBias, dy, x, gain, room []float32, accumulate bool)")
	dGain, dBias, room := g.base("dGain"), g.base("dBias"), g.base("room")
	n.pass(func(stats [2]mem, rows ...reg.GPVirtual) {
		mean, rstd := g.broadcast(stats[0]), g.broadcast(stats[1])
		totals, moments := g.several(2, g.zero), g.several(2, g.zero)
		g.each(n.cols, unrolled, func(s span) {
			g.prefetchToWrite(s.at(rows[2]))
			normal, d, gainSum := n.normal(s, rows[0], mean, rstd), s.get(rows[1]), s.get(dGain)
			g.VFMADD231PS(normal, d, gainSum)
			s.put(dGain, gainSum)
			s.put(dBias, g.add(d, s.get(dBias)))
			scaled := g.mul(d, s.get(n.gain))
			g.VADDPS(scaled, totals[s.slot%2], totals[s.slot%2])
			g.VFMADD231PS(scaled, normal, moments[s.slot%2])
		})
		g.VMOVSS(n.mean(totals), mem{Base: room})
		g.VMOVSS(n.mean(moments), mem{Base: room, Disp: floatSize})
		g.ADDQ(imm(2*floatSize), room)
	}, "x", "dy", "dx")
	room = g.base("room")
	n.pass(func(stats [2]mem, rows ...reg.GPVirtual) {
		mean, rstd := g.broadcast(stats[0]), g.broadcast(stats[1])
		shift, tilt := g.broadcast(mem{Base: room}), g.broadcast(mem{Base: room, Disp: floatSize})
		g.ADDQ(imm(2*floatSize), room)
		each := func(finish func(s span, grad vector) vector) {
			g.each(n.cols, unrolled, func(s span) {
				grad := s.get(rows[1])
				g.VFMSUB213PS(shift, s.get(n.gain), grad)
				g.VFNMADD231PS(n.normal(s, rows[0], mean, rstd), tilt, grad)
				s.put(rows[2], finish(s, g.mul(grad, rstd)))
			})
		}
		overwrite, done := g.newLabel("overwrite"), g.newLabel("stored")
		g.CMPB(address(g.Param("accumulate")), imm8(0))
		g.JE(overwrite)
		each(func(s span, grad vector) vector { return g.add(grad, s.get(rows[2])) })
		g.JMP(done)
		g.place(overwrite)
		each(func(_ span, grad vector) vector { return grad })
		g.place(done)
	}, "x", "dy", "dx")
	g.end()
}
