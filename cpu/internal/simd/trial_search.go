package simd

func init() {
	const heads, width = 10, 11
	rows := []int32{2, 0, 3, 2, 1}
	loopCases["HeadDots"] = loopCase{1e-5, func(r *trial, n int) {
		r.HeadDots(r.random(len(rows)*width), width, r.random(heads*n), r.random(4*heads*n+3), heads*n+1, rows, heads, n)
	}}
	loopCases["CountAbove"] = loopCase{0, func(r *trial, n int) { r.CountAbove(r.random(n), r.random(n)) }}
	loopCases["MixHeads"] = loopCase{1e-6, func(r *trial, n int) {
		r.MixHeads(r.random(heads*n), r.random(len(rows)*width), width, r.random(4*heads*n+3), heads*n+1, rows, heads, n)
	}}
}
