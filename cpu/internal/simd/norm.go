package simd

func normalize(dst, x, gain, bias []float32, mean, rstd float32) {
	for i := range dst {
		dst[i] = (x[i]-mean)*rstd*gain[i] + bias[i]
	}
}

// normalizeSums adds one row to the gradients of gain and bias. With g = dy*gain, it returns the
// sum of g, and of g times the normalized x.
func normalizeSums(dGain, dBias, dy, x, gain []float32, mean, rstd float32) (sum, moment float32) {
	for i := range dGain {
		normal, g := (x[i]-mean)*rstd, dy[i]*gain[i]
		dGain[i] += dy[i] * normal
		dBias[i] += dy[i]
		sum += g
		moment += g * normal
	}
	return sum, moment
}

// normalizeGrad stores the gradient of x, given normalizeSums' results divided by the length.
func normalizeGrad(dst, dy, x, gain []float32, mean, rstd, shift, tilt float32) {
	for i := range dst {
		dst[i] = (dy[i]*gain[i] - shift - (x[i]-mean)*rstd*tilt) * rstd
	}
}
