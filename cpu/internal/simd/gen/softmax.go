package main

import (
	"unsafe"

	"github.com/mmcloughlin/avo/reg"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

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

// scoreColumns is one vector's worth of the columns of a Scores.
type scoreColumns struct {
	span
	scores, logSums, cols reg.GPVirtual
	// seen holds each column's number of rows.
	scale, seen vector
}

var scoresLayout simd.Scores

// eachScoreColumns finishes a function with body for all columns of its parameter s.
func (g *generator) eachScoreColumns(body func(c scoreColumns)) {
	scores := g.param("s")
	field := func(offset uintptr) mem { return mem{Base: scores, Disp: int(offset)} }
	c := scoreColumns{
		scores: scores, logSums: g.word(field(unsafe.Offsetof(scoresLayout.LogSums))),
		cols:  g.word(field(unsafe.Offsetof(scoresLayout.LogSums) + lengthOfSlice)),
		scale: g.broadcast(field(unsafe.Offsetof(scoresLayout.Scale))),
	}
	place := g.load(g.laneNumbers())
	g.each(c.cols, 1, func(s span) {
		period := g.broadcast(field(unsafe.Offsetof(scoresLayout.Period)))
		for range g.lanes / simd.Group {
			g.VPMINUD(g.apply(g.VPSUBD, place, period), place, place)
		}
		c.span, c.seen = s, g.apply(g.VPADDD, place, g.broadcast(field(unsafe.Offsetof(scoresLayout.Seen))))
		body(c)
		g.VPADDD(g.bits(uint32(g.lanes)), place, place)
	})
	g.end()
}

// down emits body for each row, with pointers to that row of the scores and of the named slices like them.
func (c scoreColumns) down(body func(rows ...reg.GPVirtual), others ...string) {
	rows := []reg.GPVirtual{c.g.word(mem{Base: c.scores, Disp: int(unsafe.Offsetof(scoresLayout.Values))})}
	for _, matrix := range others {
		rows = append(rows, c.g.base(matrix))
	}
	c.g.repeat(mem{Base: c.scores, Disp: int(unsafe.Offsetof(scoresLayout.Rows))}, func() {
		body(rows...)
		for _, row := range rows {
			c.g.skipFloats(row, c.cols)
		}
	})
}

// nextSeen marks the columns that have the next row, and counts that off their seen.
func (c scoreColumns) nextSeen() mask {
	m := c.g.newMask()
	c.g.VPCMPGTD(c.g.bits(0), c.seen, m)
	c.g.VPSUBD(c.g.bits(1), c.seen, c.seen)
	return m
}

func (g *generator) softmaxColumns() {
	g.function("SoftmaxColumns", "(s *Scores)")
	g.eachScoreColumns(func(c scoreColumns) {
		top, sum := g.minusInfinity(), g.zero()
		c.down(func(row ...reg.GPVirtual) {
			score := g.choose(c.nextSeen(), c.get(row[0]), g.minusInfinity())
			c.put(row[0], score)
			g.raise(top, score)
		})
		c.down(func(row ...reg.GPVirtual) {
			power := g.exp(g.mul(g.sub(c.get(row[0]), top), c.scale))
			c.put(row[0], power)
			g.VADDPS(power, sum, sum)
		})
		inverse := g.div(g.load(g.float(1)), sum)
		c.down(func(row ...reg.GPVirtual) { c.put(row[0], g.mul(c.get(row[0]), inverse)) })
		logSum := g.log(sum)
		g.VFMADD231PS(top, c.scale, logSum)
		c.put(c.logSums, logSum)
	})
}

func (g *generator) softmaxColumnsGrad() {
	g.function("SoftmaxColumnsGrad", "(s *Scores, grads, dots []float32)")
	g.eachScoreColumns(func(c scoreColumns) {
		logSum, dot := c.get(c.logSums), c.get(g.base("dots"))
		c.down(func(row ...reg.GPVirtual) {
			exponent := c.get(row[0])
			g.VFMSUB213PS(logSum, c.scale, exponent)
			probability := g.only(c.nextSeen(), g.exp(g.atMost(exponent, g.zero())))
			c.put(row[0], probability)
			c.put(row[1], g.mul(g.mul(g.sub(c.get(row[1]), dot), c.scale), probability))
		}, "grads")
	})
}
