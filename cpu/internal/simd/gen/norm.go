package main

import "github.com/mmcloughlin/avo/reg"

// normRows is a walk down the rows of a layer norm.
type normRows struct {
	*generator
	stats, x, gain, cols reg.GPVirtual
	// count holds cols as a float in every lane.
	count vector
}

func (g *generator) beginNorm(name, signature string) normRows {
	g.function(name, signature)
	n := normRows{generator: g, stats: g.base("stats"), x: g.base("x"), gain: g.base("gain"), cols: g.length("gain")}
	n.count = g.spread(n.cols.As32())
	g.VCVTDQ2PS(n.count, n.count)
	return n
}

// finish emits body for each row, and advances x and the other matrices.
func (n normRows) finish(body func(), matrices ...reg.GPVirtual) {
	rows := n.length("stats")
	n.SHRQ(imm8(1), rows)
	n.repeat(rows, func() {
		body()
		n.ADDQ(imm(2*floatSize), n.stats)
		for _, matrix := range append(matrices, n.x) {
			n.LEAQ(mem{Base: matrix, Index: n.cols, Scale: floatSize}, matrix)
		}
	})
	n.end()
}

// mean returns the sum of all lanes over cols, in every lane.
func (n normRows) mean(sums []vector) vector {
	return n.div(n.broadcast(n.reduced(n.VADDPS, sums)), n.count)
}

func (n normRows) normal(s span, mean, rstd vector) vector {
	return s.within(n.mul(n.sub(s.get(n.x), mean), rstd))
}

func (g *generator) norm() {
	g.normalize()
	g.normalizeGrad()
}

func (g *generator) normalize() {
	n := g.beginNorm("Normalize", "(stats, y, x, gain, bias []float32, epsilon float32)")
	y, bias := g.base("y"), g.base("bias")
	n.finish(func() {
		sums := g.several(unrolled, g.zero)
		g.each(n.cols, unrolled, func(s span) { g.VADDPS(s.get(n.x), sums[s.slot], sums[s.slot]) })
		mean, squares := n.mean(sums), g.several(unrolled, g.zero)
		g.each(n.cols, unrolled, func(s span) {
			distance := s.within(g.sub(s.get(n.x), mean))
			g.VFMADD231PS(distance, distance, squares[s.slot])
		})
		deviation := g.add(n.mean(squares), g.scalar("epsilon"))
		g.VSQRTPS(deviation, deviation)
		rstd := g.div(g.load(g.float(1)), deviation)
		g.VMOVSS(mean.AsX(), mem{Base: n.stats})
		g.VMOVSS(rstd.AsX(), mem{Base: n.stats, Disp: floatSize})
		g.each(n.cols, unrolled, func(s span) {
			result := s.get(bias)
			g.VFMADD231PS(n.normal(s, mean, rstd), s.get(n.gain), result)
			s.put(y, result)
		})
	}, y)
}

func (g *generator) normalizeGrad() {
	n := g.beginNorm("NormalizeGrad", "(stats, dx, dGain, dBias, dy, x, gain []float32, accumulate bool)")
	dx, dGain, dBias, dy := g.base("dx"), g.base("dGain"), g.base("dBias"), g.base("dy")
	n.finish(func() {
		mean, rstd := g.broadcast(mem{Base: n.stats}), g.broadcast(mem{Base: n.stats, Disp: floatSize})
		totals, moments := g.several(2, g.zero), g.several(2, g.zero)
		g.each(n.cols, 2, func(s span) {
			normal, d, gainSum := n.normal(s, mean, rstd), s.get(dy), s.get(dGain)
			g.VFMADD231PS(normal, d, gainSum)
			s.put(dGain, gainSum)
			s.put(dBias, g.add(d, s.get(dBias)))
			scaled := g.mul(d, s.get(n.gain))
			g.VADDPS(scaled, totals[s.slot], totals[s.slot])
			g.VFMADD231PS(scaled, normal, moments[s.slot])
		})
		shift, tilt := n.mean(totals), n.mean(moments)
		g.each(n.cols, 2, func(s span) {
			grad := s.get(dy)
			g.VFMSUB213PS(shift, s.get(n.gain), grad)
			g.VFNMADD231PS(n.normal(s, mean, rstd), tilt, grad)
			grad = g.mul(grad, rstd)
			store := g.newLabel("store")
			g.CMPB(address(g.Param("accumulate")), imm8(0))
			g.JE(store)
			g.VADDPS(s.get(dx), grad, grad)
			g.place(store)
			s.put(dx, grad)
		})
	}, dx, dy)
}
