package cpu

import "github.com/gopipe/gopipe/cpu/internal/simd"

// side is the number of hidden units that go together, and the number of rows in a square of them.
const side = simd.SparseBlock

// slabs is a matrix cut into dense slabs of the columns that a sparse loop takes at once.
type slabs struct {
	data       []float32
	rows, cols int
}

func (m slabs) at(row, column int) []float32 { return m.data[column*m.rows+row*m.cols:] }

// slabsIn lays a matrix (rows, width) over data.
func (w *worker) slabsIn(data []float32, rows, width int) slabs {
	if width%w.SparseCols == 0 {
		return slabs{data, rows, w.SparseCols}
	}
	return slabs{data, rows, side}
}

// asSlabs returns the dense factor (rows, width), from room unless it can stay where it is.
func (w *worker) asSlabs(room *scratch, factor []float32, rows, width int) slabs {
	m := w.slabsIn(factor, rows, width)
	if m.cols == width && w.form == unrounded {
		return m
	}
	m.data = room.take(rows * width)
	for j := 0; j < width; j += m.cols {
		if w.form != unrounded {
			w.Round(m.at(0, j), m.cols, factor[j:], width, rows, m.cols)
			continue
		}
		for i := range rows {
			copy(m.at(i, j)[:m.cols], factor[i*width+j:])
		}
	}
	return m
}

// packSparse fills m with the transpose of the first side columns of a weight (out, in).
func packSparse(w *worker, m slabs, weight []float32, in, out int) {
	for j := 0; j < out; j += m.cols {
		w.Transpose(m.at(0, j), m.cols, weight[j*in:], in, m.cols, side)
	}
	w.roundFactor(m.data[:side*out])
}

// roundFactor rounds, in place, a factor of the sparse loops, which take no pairs.
func (w *worker) roundFactor(values []float32) {
	if w.form != unrounded {
		w.Round(values, 0, values, 0, 1, len(values))
	}
}

// sparseRows is some rows of side hidden units.
type sparseRows struct {
	values []float32
	marks  []uint64
}

// eachSlab runs a loop on s, each slab of b (side, width), and those columns of the dense c.
func (w *worker) eachSlab(loops *[2]func(*simd.SparseProduct), s sparseRows, b slabs, c []float32, width int) {
	p := &w.sparse
	*p = simd.SparseProduct{CStride: width, Cols: b.cols}
	for j := 0; j < width; j += b.cols {
		// A call fetches ahead from one stretch only, so it stays short.
		for i := 0; i < len(s.marks); i += side {
			p.Marks, p.S, p.B, p.C, p.Add = s.marks[i:min(i+side, len(s.marks))], s.values[i*side:], b.at(0, j), c[i*width+j:], j > 0
			p.Ahead = w.ahead()
			loops[b.cols/side-1](p)
		}
	}
}

// transposeMarks returns the marks of s by columns, square after square.
func (w *worker) transposeMarks(s sparseRows) []uint64 {
	squares := w.marks.take(roundUp(len(s.marks), side))
	clear(squares[copy(squares, s.marks):])
	for i := 0; i < len(squares); i += side {
		w.TransposeMarks(squares[i : i+side])
	}
	return squares
}

// addTransposedProduct adds sᵀ b to c (side, width), given the marks of s by columns.
func (w *worker) addTransposedProduct(c []float32, s sparseRows, b slabs, width int) {
	p := &w.sparse
	*p = simd.SparseProduct{CStride: width, Cols: b.cols}
	for j := 0; j < width; j += b.cols {
		for i := 0; i < b.rows; i += side {
			p.Marks, p.S, p.B, p.C = s.marks[i:i+side], s.values[i*side:], b.at(i, j), c[j:]
			p.Ahead = w.ahead()
			w.MultiplySparseTransposed[b.cols/side-1](p)
		}
	}
}

// markScratch is scratch for marks.
type markScratch []uint64

func (s *markScratch) take(n int) []uint64 {
	if n > len(*s) {
		*s = make([]uint64, 2*n)
	}
	return (*s)[:n]
}
