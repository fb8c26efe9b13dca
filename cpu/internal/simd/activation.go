package simd

import "math"

func relu(dst, src []float32) {
	for i := range dst {
		dst[i] = max(src[i], 0)
	}
}

func reluSlope(dst, dy, at []float32) {
	for i := range dst {
		switch {
		case at[i] > 0:
			dst[i] = dy[i]
		case at[i] <= 0:
			dst[i] = 0
		default:
			dst[i] = at[i] // NaN
		}
	}
}

// activate returns the loop dst = f(src).
func activate(f func(float64) float64) func(dst, src []float32) {
	return func(dst, src []float32) {
		for i := range dst {
			dst[i] = float32(f(float64(src[i])))
		}
	}
}

// slope returns the loop dst = dy * derivative(at).
func slope(derivative func(float64) float64) func(dst, dy, at []float32) {
	return func(dst, dy, at []float32) {
		for i := range dst {
			dst[i] = dy[i] * float32(derivative(float64(at[i])))
		}
	}
}

func normalCDF(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

func gelu(x float64) float64 { return x * normalCDF(x) }

func geluSlope(x float64) float64 { return normalCDF(x) + x*math.Exp(-x*x/2)/(math.Sqrt2*math.SqrtPi) }

func silu(x float64) float64 { return x * sigmoid(x) }

func siluSlope(x float64) float64 { return sigmoid(x) + x*sigmoidSlope(x) }

func tanh(x float64) float64 { return math.Tanh(x) }

func tanhSlope(x float64) float64 { return 4 * sigmoidSlope(2*x) }

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func sigmoidSlope(x float64) float64 { return sigmoid(x) * sigmoid(-x) }
