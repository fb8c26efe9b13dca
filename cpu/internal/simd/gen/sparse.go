package main

import (
	"fmt"
	"unsafe"

	"github.com/mmcloughlin/avo/reg"

	"github.com/gopipe/gopipe/cpu/internal/simd"
)

func init() {
	families["sparse"] = func(g *generator) {
		if g.markNonZeros(); !g.wide() {
			g.transposeMarks()
		}
		// A row of C takes eight registers at most.
		for cols := simd.SparseBlock; cols <= 8*g.lanes; cols += simd.SparseBlock {
			g.multiplySparse(cols, false)
			g.multiplySparse(cols, true)
			g.multiplyMarked(cols)
		}
		g.assign("SparseCols", fmt.Sprint(8*g.lanes))
	}
}

const sparseRowBytes = simd.SparseBlock * floatSize

func (g *generator) markNonZeros() {
	const unequalOrNaN = 4
	g.function("MarkNonZeros", "(marks []uint64, x []float32)")
	marks, x, zero := g.base("marks"), g.base("x"), g.zero()
	g.repeat(g.length("marks"), func() {
		for lane := 0; lane < simd.SparseBlock; lane += g.lanes {
			some, to := g.compare(zero, unequalOrNaN, mem{Base: x, Disp: lane * floatSize}), mem{Base: marks, Disp: lane / 8}
			if g.wide() {
				g.KMOVW(some, to)
				continue
			}
			eight := g.GP32()
			g.VMOVMSKPS(some, eight)
			g.MOVB(eight.As8L(), to)
		}
		g.ADDQ(imm(8), marks)
		g.ADDQ(imm(sparseRowBytes), x)
	})
	g.end()
}

// transposeMarks swaps the larger quarters between vectors, and the two smallest within each.
func (g *generator) transposeMarks() {
	const markSize, perVector = 8, 4
	g.function("TransposeMarks", "(square []uint64)")
	square := g.base("square")
	at := func(mark int) mem { return mem{Base: square, Disp: mark * markSize} }
	differing := func(upper, lower vector, side int, low op) vector {
		return g.apply(g.VANDPS, g.apply(g.VXORPS, g.apply(g.VPSRLQ, upper, imm8(side)), lower), low)
	}
	for side, low := simd.SparseBlock/2, uint64(1<<32-1); side > 0; side, low = side/2, low^low<<(side/2) {
		for i := 0; i < simd.SparseBlock; i += perVector {
			if side >= perVector && i&side == 0 {
				upper, lower := g.load(at(i)), g.load(at(i+side))
				swapped := differing(upper, lower, side, g.bits64(low))
				g.VMOVUPS(g.apply(g.VXORPS, upper, g.apply(g.VPSLLQ, swapped, imm8(side))), at(i))
				g.VMOVUPS(g.apply(g.VXORPS, lower, swapped), at(i+side))
			} else if side < perVector {
				partners, upperMarks := imm8(0b10_11_00_01), imm8(0b00_11_00_11)
				if side == 2 {
					partners, upperMarks = imm8(0b01_00_11_10), imm8(0b00_00_11_11)
				}
				both := g.load(at(i))
				swapped := differing(both, g.apply(g.VPERMQ, both, partners), side, g.bits64(low))
				change := g.apply(g.VPERMQ, swapped, partners)
				g.VPBLENDD(upperMarks, g.apply(g.VPSLLQ, swapped, imm8(side)), change, change)
				g.VMOVUPS(g.apply(g.VXORPS, both, change), at(i))
			}
		}
	}
	g.end()
}

// sparseWalk goes down the rows of a SparseProduct.
type sparseWalk struct {
	g          *generator
	cols       int
	p, s, b, c reg.GPVirtual
	// left holds the marks of the current row that are still to be taken.
	left reg.GPVirtual
}

var sparseProduct simd.SparseProduct

func (g *generator) beginSparse(field, name string, cols int) sparseWalk {
	g.assign(fmt.Sprintf("%s[%d]", field, cols/simd.SparseBlock-1), g.begin(fmt.Sprint(name, cols), "(p *SparseProduct)"))
	w := sparseWalk{g: g, cols: cols, p: g.param("p"), left: g.GP64()}
	w.s, w.b, w.c = g.word(w.field(unsafe.Offsetof(sparseProduct.S))), g.word(w.field(unsafe.Offsetof(sparseProduct.B))),
		g.word(w.field(unsafe.Offsetof(sparseProduct.C)))
	return w
}

func (w sparseWalk) field(offset uintptr) mem { return mem{Base: w.p, Disp: int(offset)} }

// eachRow emits body for each row that has marks, with that row of C in registers.
func (w sparseWalk) eachRow(sStep int, body func(row []vector)) {
	marks := w.g.word(w.field(unsafe.Offsetof(sparseProduct.Marks)))
	rows := w.g.word(w.field(unsafe.Offsetof(sparseProduct.Marks) + lengthOfSlice))
	ahead := w.g.claim(w.field(unsafe.Offsetof(sparseProduct.Ahead)), rows, w.b)
	stride := w.g.bytes(w.field(unsafe.Offsetof(sparseProduct.CStride)))
	w.g.repeat(rows, func() {
		for line := range unitLines {
			ahead.fetch(line)
		}
		for at := 0; at < w.cols*floatSize; at += cacheLine {
			w.g.PREFETCHT0(mem{Base: w.c, Index: stride, Scale: 2, Disp: at})
		}
		for at := 0; at < sStep; at += cacheLine {
			w.g.PREFETCHT0(mem{Base: w.s, Disp: 2*sStep + at})
		}
		empty := w.g.newLabel("empty")
		w.g.MOVQ(mem{Base: marks}, w.left)
		w.g.TESTQ(w.left, w.left)
		w.g.JZ(empty)
		var row []vector
		for at := 0; at < w.cols; at += w.g.lanes {
			row = append(row, w.g.load(mem{Base: w.c, Disp: at * floatSize}))
		}
		body(row)
		w.g.place(empty)
		w.g.ADDQ(imm(8), marks)
		w.g.ADDQ(imm(sStep), w.s)
		w.g.ADDQ(stride, w.c)
	})
}

// untilNoneLeft repeats body, which takes marks. The loop depends on integers alone, so the
// processor learns of its end while the vector units still have work.
func (w sparseWalk) untilNoneLeft(body func()) {
	next := w.g.newLabel("next")
	w.g.place(next)
	body()
	w.g.TESTQ(w.left, w.left)
	w.g.JNZ(next)
}

// take returns the number of the next mark and that row of B. If there is none, it repeats the mark otherwise.
func (w sparseWalk) take(otherwise reg.GPVirtual) (k, rowOfB reg.GPVirtual) {
	k, rowOfB = w.g.GP64(), w.g.GP64()
	if w.g.TZCNTQ(w.left, k); otherwise != nil {
		w.g.CMOVQCS(otherwise, k)
	}
	w.g.BLSRQ(w.left, w.left)
	w.g.IMUL3Q(imm(w.cols*floatSize), k, rowOfB)
	w.g.ADDQ(w.b, rowOfB)
	return k, rowOfB
}

func (g *generator) multiplySparse(cols int, transposed bool) {
	field, name, sStep := "MultiplySparse", "multiplySparse", sparseRowBytes
	if transposed {
		field, name, sStep = field+"Transposed", name+"Transposed", floatSize
	}
	w := g.beginSparse(field, name, cols)
	w.eachRow(sStep, func(sums []vector) {
		w.untilNoneLeft(func() {
			k, rowOfB := w.take(nil)
			if transposed {
				g.IMUL3Q(imm(simd.SparseBlock), k, k)
			}
			x := g.broadcast(mem{Base: w.s, Index: k, Scale: floatSize})
			for v, sum := range sums {
				g.VFMADD231PS(mem{Base: rowOfB, Disp: v * g.lanes * floatSize}, x, sum)
			}
		})
		for v, sum := range sums {
			g.VMOVUPS(sum, mem{Base: w.c, Disp: v * g.lanes * floatSize})
		}
	})
	g.end()
}

// multiplyMarked takes two marks at a time, which share the sums across lanes.
func (g *generator) multiplyMarked(cols int) {
	w := g.beginSparse("MultiplyMarked", "multiplyMarked", cols)
	w.eachRow(sparseRowBytes, func(row []vector) {
		w.untilNoneLeft(func() {
			var k reg.GPVirtual
			var elements [2]mem
			var sums [2]vector
			for i := range sums {
				var rowOfB reg.GPVirtual
				k, rowOfB = w.take(k)
				elements[i], sums[i] = mem{Base: w.s, Index: k, Scale: floatSize}, g.mul(row[0], mem{Base: rowOfB})
				for v := 1; v < len(row); v++ {
					g.VFMADD231PS(mem{Base: rowOfB, Disp: v * g.lanes * floatSize}, row[v], sums[i])
				}
			}
			both := g.fold(g.VADDPS, []vector{g.add(g.apply(g.VUNPCKLPS, sums[0], sums[1]), g.apply(g.VUNPCKHPS, sums[0], sums[1]))})
			other, store := g.XMM(), g.newLabel("store")
			g.VMOVHLPS(both, both, other)
			g.VADDPS(other, both, both)
			g.CMPB(w.field(unsafe.Offsetof(sparseProduct.Add)), imm8(0))
			g.JE(store)
			const secondLane = 1 << 4
			g.VMOVSS(elements[0], other)
			g.VINSERTPS(imm8(secondLane), elements[1], other, other)
			g.VADDPS(other, both, both)
			g.place(store)
			g.VMOVSS(both, elements[0])
			g.VEXTRACTPS(imm8(1), both, elements[1])
		})
	})
	g.end()
}
