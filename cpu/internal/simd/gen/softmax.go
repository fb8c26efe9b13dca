package main

import "github.com/mmcloughlin/avo/reg"

func (g *generator) softmax() {
	g.function("ExpSum", "(dst, src []float32, top float32) float32")
	dst, src, top, sum := g.base("dst"), g.base("src"), g.scalar("top"), g.zero()
	g.each(g.length("dst"), 1, func(s span) {
		power := g.exp(g.sub(s.get(src), top))
		s.put(dst, power)
		g.VADDPS(s.within(power), sum, sum)
	})
	g.reduce(g.result(), g.VADDPS, sum)
	g.end()

	g.softmaxColumns()
	g.softmaxColumnsGrad()
}

// downRows emits body for each row of dense matrices as wide as logSums, with pointers to that row.
func (g *generator) downRows(body func(rows ...reg.GPVirtual), matrices ...string) {
	stride := g.bytes(g.length("logSums"))
	var rows []reg.GPVirtual
	for _, matrix := range matrices {
		rows = append(rows, g.base(matrix))
	}
	g.repeat(g.param("rows"), func() {
		body(rows...)
		for _, row := range rows {
			g.ADDQ(stride, row)
		}
	})
}

func (g *generator) softmaxColumns() {
	g.function("SoftmaxColumns", "(logSums, scores []float32, rows int, scale float32)")
	logSums, scale := g.base("logSums"), g.scalar("scale")
	g.each(g.length("logSums"), 1, func(s span) {
		top, sum := g.minusInfinity(), g.zero()
		g.downRows(func(row ...reg.GPVirtual) { g.raise(top, s.get(row[0])) }, "scores")
		g.downRows(func(row ...reg.GPVirtual) {
			power := g.exp(g.mul(g.sub(s.get(row[0]), top), scale))
			s.put(row[0], power)
			g.VADDPS(power, sum, sum)
		}, "scores")
		inverse := g.div(g.load(g.float(1)), sum)
		g.downRows(func(row ...reg.GPVirtual) { s.put(row[0], g.mul(s.get(row[0]), inverse)) }, "scores")
		logSum := g.log(sum)
		g.VFMADD231PS(top, scale, logSum)
		s.put(logSums, logSum)
	})
	g.end()
}

func (g *generator) softmaxColumnsGrad() {
	g.function("SoftmaxColumnsGrad", "(logSums, dots, scores, grads []float32, rows int, scale float32)")
	logSums, dots, scale, zero := g.base("logSums"), g.base("dots"), g.scalar("scale"), g.zero()
	g.each(g.length("logSums"), 1, func(s span) {
		logSum, dot := s.get(logSums), s.get(dots)
		g.downRows(func(row ...reg.GPVirtual) {
			exponent := s.get(row[0])
			g.VFMSUB213PS(logSum, scale, exponent)
			probability := g.exp(g.atMost(exponent, zero))
			s.put(row[0], probability)
			s.put(row[1], g.mul(g.mul(g.sub(s.get(row[1]), dot), scale), probability))
		}, "scores", "grads")
	})
	g.end()
}
