package simd

import (
	"fmt"

	"github.com/gopipe/gopipe/device/kernel"
)

// loopCases has a case for each loop over n elements. The other trial files add theirs.
var loopCases = map[string]loopCase{
	"PackPanels": {0, func(r *trial, n int) {
		// Sets differ in their panels, so only a product can compare them.
		const depth = 3
		p := Product{C: r.random(n + 1), A: r.random(depth), AStep: 1, BStep: r.Panel, BPanel: depth * r.Panel, Rows: 1, Cols: n + 1, Depth: depth}
		copy(p.A, []float32{1, -2, 4})
		p.B = make([]float32, (n+2*r.Panel)*depth)
		r.PackPanels(p.B, r.random(depth*(n+1)), n+1, depth, n+1)
		r.Multiply(&p)
	}},
	"Add":       {0, func(r *trial, n int) { r.Add(r.random(n), r.random(n), r.random(n)) }},
	"AddScaled": {2e-7, func(r *trial, n int) { r.AddScaled(r.random(n), r.random(n), 0.3) }},
	"Scale":     {0, func(r *trial, n int) { r.Scale(r.random(n), r.random(n), 0.3) }},
	"Affine":    {2e-7, func(r *trial, n int) { r.Affine(r.random(n), r.random(n), 0.3, 0.7) }},
	"Dropout": {0, func(r *trial, n int) {
		// The threshold is one element's own bits, to tell "at least" from "above".
		key, first := r.rng.Uint64()*uint64(n), r.rng.Uint32()
		r.Dropout([]uint64{key, ^key}, r.random(2*n+3), r.random(2*n+3), n+3, n, first, kernel.DropoutBits(key, first+uint32(n/2)), 1.25)
	}},
	"Sum":        {3e-6, func(r *trial, n int) { r.keep(r.Sum(r.random(n))) }},
	"SumSquares": {0, func(r *trial, n int) { r.keep(float32(r.SumSquares(r.random(n)))) }},
	"AddRows":    {0, func(r *trial, n int) { r.AddRows(r.random(n), r.random(3*n), 3) }},
	"Max": {0, func(r *trial, n int) {
		x := r.random(n + 1)
		affine(x, x, 1, -3)
		r.keep(r.Max(x))
	}},
	"ExpSum": {3e-7, func(r *trial, n int) { r.keep(r.ExpSum(r.random(n), r.random(n), 2)) }},
	"Dots":   {3e-6, func(r *trial, n int) { r.Dots(r.random(3), r.random(3*n+4), n+2, r.random(3*n+2), n+1, n) }},
	"SoftmaxColumns": {3e-7, func(r *trial, n int) {
		r.SoftmaxColumns(&Scores{r.random(n * (n%7 + 1)), r.random(n), n%7 + 1, int32(1 + n%3), int32(Group * (1 + n%4)), 0.7})
	}},
	"SoftmaxColumnsGrad": {5e-7, func(r *trial, n int) {
		r.SoftmaxColumnsGrad(&Scores{r.random(3 * n), r.random(n), 3, int32(n%5 - 2), int32(Group * (1 + n%3)), 0.7}, r.random(3*n), r.random(n))
	}},
	"Normalize": {5e-7, func(r *trial, n int) {
		n++
		r.Normalize(r.random(6), r.random(3*n), r.random(3*n), r.random(n), r.random(n), 0.1)
	}},
	"NormalizeGrad": {1e-5, func(r *trial, n int) {
		n++
		r.NormalizeGrad(r.random(6), r.random(3*n), r.random(n), r.random(n), r.random(3*n), r.random(3*n), r.random(n), make([]float32, 6), n%2 == 0)
	}},
}

func init() {
	for a := kernel.ReLU; a < Activations; a++ {
		loopCases[fmt.Sprint("Activate", a)] = loopCase{3e-7, func(r *trial, n int) { r.Activate[a](r.random(n), r.random(n)) }}
		loopCases[fmt.Sprint("Slope", a)] = loopCase{5e-7, func(r *trial, n int) { r.Slope[a](r.random(n), r.random(n), r.random(n)) }}
	}
}
