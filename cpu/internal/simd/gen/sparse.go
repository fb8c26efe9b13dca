package main

import "github.com/gopipe/gopipe/cpu/internal/simd"

// multiplySparse keeps a row of C in eight registers, and walks the set bits of a mask of A's non-zeros.
func (g *generator) multiplySparse() {
	const (
		unequalOrNaN = 4
		rowBytes     = simd.SparseBlock * floatSize
		rowsAhead    = 3
	)
	g.function("MultiplySparse", "(c []float32, cStride int, a []float32, aStride int, b []float32, rows int)")
	c, a, b := g.base("c"), g.base("a"), g.base("b")
	cStride, aStride := g.stride("cStride"), g.stride("aStride")
	cAhead, aAhead := g.GP64(), g.GP64()
	g.IMUL3Q(imm8(rowsAhead), cStride, cAhead)
	g.IMUL3Q(imm8(rowsAhead), aStride, aAhead)
	zero, vectorBytes := g.zero(), g.lanes*floatSize
	g.repeat(g.param("rows"), func() {
		nonZeros, sums := g.counter(), []vector(nil)
		for at := 0; at < rowBytes; at += vectorBytes {
			if at%cacheLine == 0 {
				g.PREFETCHT0(mem{Base: a, Index: aAhead, Scale: 1, Disp: at})
				g.PREFETCHT0(mem{Base: c, Index: cAhead, Scale: 1, Disp: at})
			}
			differs, marks := g.vector(), g.GP64()
			g.VCMPPS(imm8(unequalOrNaN), mem{Base: a, Disp: at}, zero, differs)
			g.VMOVMSKPS(differs, marks.As32())
			g.SHLQ(imm8(at/floatSize), marks)
			g.ORQ(marks, nonZeros)
			sums = append(sums, g.load(mem{Base: c, Disp: at}))
		}
		next, done := g.newLabel("next"), g.newLabel("done")
		g.TESTQ(nonZeros, nonZeros)
		g.JZ(done)
		g.place(next)
		k, lower := g.GP64(), g.GP64()
		g.TZCNTQ(nonZeros, k)
		x := g.broadcast(mem{Base: a, Index: k, Scale: floatSize})
		g.IMUL3Q(imm(rowBytes), k, k)
		g.ADDQ(b, k)
		for v, sum := range sums {
			g.VFMADD231PS(mem{Base: k, Disp: v * vectorBytes}, x, sum)
		}
		g.LEAQ(mem{Base: nonZeros, Disp: -1}, lower)
		g.ANDQ(lower, nonZeros)
		g.JNZ(next)
		for v, sum := range sums {
			g.VMOVUPS(sum, mem{Base: c, Disp: v * vectorBytes})
		}
		g.place(done)
		g.ADDQ(aStride, a)
		g.ADDQ(cStride, c)
	})
	g.end()
}
