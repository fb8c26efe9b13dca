package cpu

import "github.com/gopipe/gopipe/device/kernel"

func checkLinear(c checker, k kernel.Linear) checker {
	return c.floats("Y", k.Y, k.Rows, k.Out).floats("X", k.X, k.Rows, k.In).floats("W", k.W, k.Out, k.In).
		epilogue(k.Epilogue, k.Rows, k.Out)
}

func linear(s *stream, k kernel.Linear) {
	multiply(s, products{count: 1, list: [2]gemm{{
		c: floats(k.Y), a: operand{floats(k.X), k.In, false}, b: operand{floats(k.W), k.In, true},
		rows: k.Rows, cols: k.Out, depth: k.In, epilogue: k.Epilogue,
	}}})
}

func checkLinearGrad(c checker, k kernel.LinearGrad) checker {
	c = c.floats("DY", k.DY, k.Rows, k.Out)
	if !k.DX.IsNone() {
		c = c.floats("DX", k.DX, k.Rows, k.In).floats("W", k.W, k.Out, k.In)
	}
	if !k.DW.IsNone() {
		c = c.floats("DW", k.DW, k.Out, k.In).floats("X", k.X, k.Rows, k.In)
	}
	return c
}

func linearGrad(s *stream, k kernel.LinearGrad) {
	var p products
	if !k.DX.IsNone() {
		p.list[p.count] = gemm{
			c: floats(k.DX), a: operand{floats(k.DY), k.Out, false}, b: operand{floats(k.W), k.In, false},
			rows: k.Rows, cols: k.In, depth: k.Out, add: k.Accumulate,
		}
		p.count++
	}
	if !k.DW.IsNone() {
		p.list[p.count] = gemm{
			c: floats(k.DW), a: operand{floats(k.DY), k.Out, true}, b: operand{floats(k.X), k.In, false},
			rows: k.Out, cols: k.In, depth: k.Rows, add: true,
		}
		p.count++
	}
	multiply(s, p)
}

// products are up to two gemms of equal cost, each cut into the same number of parts.
type products struct {
	list        [2]gemm
	count, each int
}

// multiply gives each product its own threads where they divide evenly, so that less is packed twice.
func multiply(s *stream, p products) {
	cost := p.list[0].cost() + p.list[1].cost()
	if cost == 0 {
		return
	}
	if p.each = s.partsFor(cost); p.each%p.count == 0 {
		p.each /= p.count
	}
	split(s, p, p.count*p.each, ceilDiv(cost, p.count*p.each), func(w *worker, p *products, from, to int) {
		for part := from; part < to; part++ {
			if part == p.count*p.each-1 {
				w.leaveLayer()
			}
			p.list[part/p.each].runPart(w, part%p.each, p.each)
		}
	})
}
