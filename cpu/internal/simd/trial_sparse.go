package simd

func init() {
	loopCases["MarkNonZeros"] = loopCase{0, func(r *trial, n int) {
		marks, x := make([]uint64, n%5), r.random(n%5*SparseBlock)
		relu(x, x)
		r.MarkNonZeros(marks, x)
		r.keepMarks(marks)
	}}
	loopCases["TransposeMarks"] = loopCase{0, func(r *trial, _ int) {
		square := make([]uint64, SparseBlock)
		for i := range square {
			square[i] = r.rng.Uint64()
		}
		r.TransposeMarks(square)
		r.keepMarks(square)
	}}
	for name, loops := range map[string]func(*Set) [2]func(*SparseProduct){
		"MultiplySparse":           func(s *Set) [2]func(*SparseProduct) { return s.MultiplySparse },
		"MultiplySparseTransposed": func(s *Set) [2]func(*SparseProduct) { return s.MultiplySparseTransposed },
		"MultiplyMarked":           func(s *Set) [2]func(*SparseProduct) { return s.MultiplyMarked },
	} {
		loopCases[name] = loopCase{1e-5, func(r *trial, n int) {
			p := SparseProduct{Cols: (1 + n%2) * SparseBlock, Add: n%3 == 0, Ahead: new(Lookahead)}
			p.Marks, p.CStride = []uint64{r.rng.Uint64(), 0, 1 << 63, 3, r.rng.Uint64() & r.rng.Uint64()}, p.Cols+n
			p.S, p.B, p.C = r.random(SparseBlock*SparseBlock), r.random(SparseBlock*p.Cols), r.random(len(p.Marks)*p.CStride-n)
			p.Ahead.Add(p.B, 0)
			loops(r.Set)[n%2](&p)
		}}
	}
}

// keepMarks keeps them byte by byte, so that no tolerance hides a bit.
func (r *trial) keepMarks(marks []uint64) {
	bytes := make([]float32, 8*len(marks))
	for i := range bytes {
		bytes[i] = float32(uint8(marks[i/8] >> (i % 8 * 8)))
	}
	r.keep(bytes...)
}
