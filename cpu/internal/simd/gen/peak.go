package main

// peak emits independent multiply-adds, enough of them to hide their latency.
func (g *generator) peak() {
	const chains = 12
	g.function("Peak", "(turns int) (flops int)")
	sums, factor := g.several(chains, g.zero), g.load(g.float(0.7))
	g.repeat(g.param("turns"), func() {
		for _, sum := range sums {
			g.VFMADD231PS(factor, factor, sum)
		}
	})
	flops := g.param("turns")
	g.IMUL3Q(imm(2*chains*g.lanes), flops, flops)
	g.MOVQ(flops, g.result())
	g.end()
}
