package simd

const (
	// StripRows is the number of rows of A that Multiply works on at once.
	StripRows = 6
	// NarrowRows is that number where C is at most half a panel wide.
	NarrowRows = 12
	// StripStep is the distance between the columns of a packed strip.
	StripStep = 8
	// PackedColumns is how many columns PackStrips is best given: whole strips and whole cache lines.
	PackedColumns = 96
	// Group is the number of elements to which Transpose may pad the rows that it writes.
	Group = 8

	plainPanel = 8
)

// Product describes C = A B + Bias, or C += A B + Bias, for A (Rows, Depth) and B (Depth, Cols), none of them 0.
//
//	C(i, j) is C[i*CStride + j]
//	A(i, k) is A[i*AStride + k*AStep]
//	B(k, j) is B[k*BStep + j/Panel*BPanel + j%Panel], so BPanel is Panel for an unpacked B
//
// Each element is summed in order of k, whatever the tile that it falls in.
type Product struct {
	C, A, B []float32
	// Bias is one row, or nil.
	Bias                    []float32
	CStride, AStride, AStep int
	BStep, BPanel           int
	Rows, Cols, Depth       int
	Add                     bool
	// More is the number of further products of this shape. Each has its matrices so many elements after the last one's.
	More, CNext, ANext, BNext int
	// Ahead may be nil.
	Ahead *Lookahead
}

// eachOf calls one for p and each further product that it describes.
func eachOf(p *Product, one func(Product)) {
	for i := range 1 + p.More {
		q := *p
		q.C, q.A, q.B = p.C[i*p.CNext:], p.A[i*p.ANext:], p.B[i*p.BNext:]
		one(q)
	}
}

func multiply(p *Product) { eachOf(p, multiplyOne) }

func multiplyOne(p Product) {
	for i := range p.Rows {
		a := p.A[i*p.AStride:]
		for j := 0; j < p.Cols; j += plainPanel {
			b, c := p.B[j/plainPanel*p.BPanel:], p.C[i*p.CStride+j:][:min(plainPanel, p.Cols-j)]
			var sums [plainPanel]float32
			if len(c) == plainPanel {
				sums = panelSums(a, b, p.AStep, p.BStep, p.Depth)
			} else {
				for k := range p.Depth {
					addScaled(sums[:len(c)], b[k*p.BStep:], a[k*p.AStep])
				}
			}
			if p.Bias != nil {
				add(sums[:len(c)], sums[:], p.Bias[j:])
			}
			if p.Add {
				add(c, c, sums[:])
			} else {
				copy(c, sums[:])
			}
		}
	}
}

// panelSums names its sums so that the compiler keeps them in registers.
func panelSums(a, b []float32, aStep, bStep, depth int) [plainPanel]float32 {
	var s0, s1, s2, s3, s4, s5, s6, s7 float32
	for k := range depth {
		x, row := a[k*aStep], (*[plainPanel]float32)(b[k*bStep:])
		s0, s1, s2, s3 = s0+x*row[0], s1+x*row[1], s2+x*row[2], s3+x*row[3]
		s4, s5, s6, s7 = s4+x*row[4], s5+x*row[5], s6+x*row[6], s7+x*row[7]
	}
	return [...]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

// packPanels copies src (rows, cols) into dense panels of (rows, Panel). The last may be padded with anything.
func packPanels(dst, src []float32, stride, rows, cols int) {
	packColumns(dst, src, stride, rows, cols, plainPanel, plainPanel)
}

// packStrips copies each StripRows columns of src (rows, cols) into a block of (rows, StripStep),
// padded with anything.
func packStrips(dst, src []float32, stride, rows, cols int) {
	packColumns(dst, src, stride, rows, cols, StripRows, StripStep)
}

func packColumns(dst, src []float32, stride, rows, cols, width, step int) {
	for j := 0; j < cols; j += width {
		block := dst[j/width*rows*step:]
		for i := range rows {
			copy(block[i*step:], src[i*stride+j:][:min(width, cols-j)])
		}
	}
}

// transpose stores src (rows, cols) in dst (cols, rows), whose rows have room for whole Groups.
func transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for i := range rows {
		for j, x := range src[i*srcStride:][:cols] {
			dst[j*dstStride+i] = x
		}
	}
}

// dots stores the dot product of row i of a and row i of b in dst[i].
func dots(dst, a []float32, aStride int, b []float32, bStride, cols int) {
	for i := range dst {
		var total float32
		for j, x := range a[i*aStride:][:cols] {
			total += x * b[i*bStride+j]
		}
		dst[i] = total
	}
}
