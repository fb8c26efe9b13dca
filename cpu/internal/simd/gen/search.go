package main

import (
	"math/bits"

	"github.com/mmcloughlin/avo/reg"
)

func init() {
	families["search"] = func(g *generator) {
		g.headDots()
		g.mixHeads()
		g.countAbove()
	}
}

func (g *generator) countAbove() {
	g.function("CountAbove", "(counts, x []float32)")
	counts, x, n, one := g.base("counts"), g.base("x"), g.length("counts"), g.load(g.float(1))
	g.eachTurn(n, 2, func(turn []span) {
		sums, other := g.several(len(turn), g.zero), g.word(x)
		var own []vector
		for _, s := range turn {
			own = append(own, s.get(x))
		}
		g.repeat(n, func() {
			value := g.broadcast(mem{Base: other})
			for i, sum := range sums {
				g.VADDPS(g.only(g.compare(value, greater, own[i]), one), sum, sum)
			}
			g.ADDQ(imm(floatSize), other)
		})
		for i, s := range turn {
			s.put(counts, sums[i])
		}
	})
	g.end()
}

// eachListedRow emits body for each of the parameter rows, with a pointer to that row of matrix.
func (g *generator) eachListedRow(matrix op, body func(row reg.GPVirtual)) {
	const indexSize = 4
	index := g.base("rows")
	g.repeat(address(g.Param("rows").Len()), func() {
		row := g.GP64()
		g.MOVLQSX(mem{Base: index}, row)
		g.IMULQ(address(g.Param("stride")), row)
		g.SHLQ(imm8(2), row)
		g.ADDQ(matrix, row)
		body(row)
		g.ADDQ(imm(indexSize), index)
	})
}

func (g *generator) skipFloats(pointer, n reg.GPVirtual) {
	g.LEAQ(mem{Base: pointer, Index: n, Scale: floatSize}, pointer)
}

// headsAtOnce share the loop over the rows, and the sums across lanes.
const headsAtOnce = 4

// eachHeads emits body for groups of heads and then for single ones. It advances each pointer in wide by their columns.
func (g *generator) eachHeads(dim, narrow reg.GPVirtual, body func(count int), wide ...mem) {
	for _, count := range []int{headsAtOnce, 1} {
		turns := g.param("heads")
		if count > 1 {
			g.SHRQ(imm8(bits.TrailingZeros(headsAtOnce)), turns)
		} else {
			g.ANDQ(imm(headsAtOnce-1), turns)
		}
		g.repeat(turns, func() {
			body(count)
			columns := g.GP64()
			g.IMUL3Q(imm(count*floatSize), dim, columns)
			for _, pointer := range wide {
				g.ADDQ(columns, pointer)
			}
			g.ADDQ(imm(count*floatSize), narrow)
		})
	}
	g.end()
}

// eachHead emits body for the span's place in each of count heads, the first of which begins at row. It spoils row.
func (s span) eachHead(row, dim reg.GPVirtual, count int, body func(head int, at mem)) {
	for head := range count {
		if head > 0 {
			s.g.skipFloats(row, dim)
		}
		body(head, s.at(row))
	}
}

func (g *generator) headDots() {
	g.function("HeadDots", "(scores []float32, width int, query, keys []float32, stride int, rows []int32, heads, dim int)")
	scores, dim := g.base("scores"), g.param("dim")
	query, keys := address(g.Param("query").Base()), address(g.Param("keys").Base())
	g.eachHeads(dim, scores, func(count int) {
		score := g.word(scores)
		g.eachListedRow(keys, func(key reg.GPVirtual) {
			sums := g.several(count, g.zero)
			g.each(dim, 1, func(s span) {
				own := make([]vector, count)
				s.eachHead(g.word(query), dim, count, func(head int, at mem) { own[head] = g.loadMasked(at, s.tail) })
				s.eachHead(g.word(key), dim, count, func(head int, at mem) { g.VFMADD231PS(g.loadMasked(at, s.tail), own[head], sums[head]) })
			})
			if count == 1 {
				g.reduce(mem{Base: score}, g.VADDPS, sums...)
			} else {
				g.VMOVUPS(g.fold(g.VADDPS, g.transposeQuarters([headsAtOnce]vector(sums))), mem{Base: score})
			}
			g.skipFloats(score, g.param("width"))
		})
	}, query, keys)
}

func (g *generator) mixHeads() {
	g.function("MixHeads", "(y, weights []float32, width int, values []float32, stride int, rows []int32, heads, dim int)")
	weights, dim := g.base("weights"), g.param("dim")
	y, values := address(g.Param("y").Base()), address(g.Param("values").Base())
	g.eachHeads(dim, weights, func(count int) {
		g.eachTurn(dim, 2, func(turn []span) {
			sums, weight := g.several(len(turn)*count, g.zero), g.word(weights)
			g.eachListedRow(values, func(value reg.GPVirtual) {
				for i, s := range turn {
					s.eachHead(g.word(value), dim, count, func(head int, at mem) {
						g.VFMADD231PS(g.loadMasked(at, s.tail), g.broadcast(mem{Base: weight, Disp: head * floatSize}), sums[i*count+head])
					})
				}
				g.skipFloats(weight, g.param("width"))
			})
			for i, s := range turn {
				s.eachHead(g.word(y), dim, count, func(head int, at mem) { g.storeMasked(at, s.tail, sums[i*count+head]) })
			}
		})
	}, y, values)
}
