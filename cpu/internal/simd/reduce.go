package simd

import "math"

func sum(x []float32) float32 {
	var total float64
	for _, v := range x {
		total += float64(v)
	}
	return float32(total)
}

// largest ignores NaN, and returns -Inf if nothing is left.
func largest(x []float32) float32 {
	top := float32(math.Inf(-1))
	for _, v := range x {
		if v > top {
			top = v
		}
	}
	return top
}

// sumSquares works in float64, where no square overflows or vanishes.
func sumSquares(x []float32) float64 {
	var total float64
	for _, v := range x {
		total += float64(v) * float64(v)
	}
	return total
}
