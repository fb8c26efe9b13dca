package simd

import "math/bits"

// SparseBlock is the width of a sparse matrix, and so the number of bits in a row's marks.
const SparseBlock = 64

// SparseLoops serve matrix products in which most of one matrix is zeros.
type SparseLoops struct {
	// SparseCols is the most Cols of a SparseProduct. The only other is SparseBlock.
	SparseCols     int
	MarkNonZeros   func(marks []uint64, x []float32)
	TransposeMarks func(square []uint64)
	// These three are indexed by Cols / SparseBlock - 1.
	MultiplySparse, MultiplySparseTransposed, MultiplyMarked [2]func(p *SparseProduct)
}

// SparseProduct joins a sparse S (len(Marks), SparseBlock), a dense B (SparseBlock, Cols) and C (len(Marks), Cols).
// Bit k of Marks[i] says that S(i, k) counts. Only the rows of B that some mark names are read.
type SparseProduct struct {
	Marks         []uint64
	S, B, C       []float32
	CStride, Cols int
	// Add makes MultiplyMarked add to S.
	Add bool
	// Ahead may be nil.
	Ahead *Lookahead
}

var plainSparse = SparseLoops{
	SparseCols: SparseBlock, MarkNonZeros: markNonZeros, TransposeMarks: transposeMarks,
	MultiplySparse:           [2]func(*SparseProduct){multiplySparse, multiplySparse},
	MultiplySparseTransposed: [2]func(*SparseProduct){multiplySparseTransposed, multiplySparseTransposed},
	MultiplyMarked:           [2]func(*SparseProduct){multiplyMarked, multiplyMarked},
}

// markNonZeros sets bit k of marks[i] if x(i, k) is not 0.
func markNonZeros(marks []uint64, x []float32) {
	for i := range marks {
		marks[i] = 0
		for k, v := range x[i*SparseBlock:][:SparseBlock] {
			if v != 0 {
				marks[i] |= 1 << k
			}
		}
	}
}

func (p *SparseProduct) eachMark(visit func(i, k int, c, b []float32)) {
	for i, left := range p.Marks {
		for ; left != 0; left &= left - 1 {
			k := bits.TrailingZeros64(left)
			visit(i, k, p.C[i*p.CStride:][:p.Cols], p.B[k*p.Cols:][:p.Cols])
		}
	}
}

// multiplySparse adds S B to C, in order of k.
func multiplySparse(p *SparseProduct) {
	p.eachMark(func(i, k int, c, b []float32) { addScaled(c, b, p.S[i*SparseBlock+k]) })
}

// multiplySparseTransposed is multiplySparse for an S that is stored transposed.
func multiplySparseTransposed(p *SparseProduct) {
	p.eachMark(func(i, k int, c, b []float32) { addScaled(c, b, p.S[k*SparseBlock+i]) })
}

// multiplyMarked stores C Bᵀ in the marked elements of S.
func multiplyMarked(p *SparseProduct) {
	p.eachMark(func(i, k int, c, b []float32) {
		var dot [1]float32
		if dots(dot[:], c, 0, b, 0, p.Cols); p.Add {
			dot[0] += p.S[i*SparseBlock+k]
		}
		p.S[i*SparseBlock+k] = dot[0]
	})
}

// transposeMarks turns the SparseBlock marks of a square into those of its transpose, by swapping ever smaller quarters.
func transposeMarks(square []uint64) {
	m := (*[SparseBlock]uint64)(square)
	for side, low := uint(SparseBlock/2), uint64(1<<32-1); side > 0; side, low = side/2, low^low<<(side/2) {
		for i := uint(0); i < SparseBlock; i = (i + side + 1) &^ side {
			upper, lower := &m[i%SparseBlock], &m[(i+side)%SparseBlock]
			swapped := (*upper>>(side%SparseBlock) ^ *lower) & low
			*upper ^= swapped << (side % SparseBlock)
			*lower ^= swapped
		}
	}
}
