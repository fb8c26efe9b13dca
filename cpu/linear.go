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

// products are up to two gemms.
type products struct {
	list         [2]gemm
	count, parts int
}

// multiply gives each thread a part of both products. During the first, it fetches what the second reads.
func multiply(s *stream, p products) {
	cost := p.list[0].cost() + p.list[1].cost()
	p.parts = s.partsFor(cost)
	split(s, p, p.parts, ceilDiv(cost, p.parts), func(w *worker, p *products, from, to int) {
		for part := from; part < to; part++ {
			if second := &p.list[1]; p.count == 2 && p.parts > 1 {
				w.own.Clear()
				w.own.Add(second.b.data[:min(second.depth*second.cols, blockElements)], 0)
			}
			for i := range p.count {
				if i == p.count-1 {
					w.leaveLayer()
				}
				p.list[i].runPart(w, part, p.parts)
			}
		}
	})
}
