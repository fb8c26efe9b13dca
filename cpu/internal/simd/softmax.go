package simd

import "math"

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

// expSum stores exp(src - top) and returns its sum. No element is above top.
func expSum(dst, src []float32, top float32) float32 {
	for i := range dst {
		dst[i] = exp(src[i] - top)
	}
	return sum(dst)
}

// softmaxColumns replaces each column of the dense scores (rows, len(logSums)) by the softmax of
// scale times it, and stores the log of its denominator. Rows and scale are positive.
func softmaxColumns(logSums, scores []float32, rows int, scale float32) {
	cols := len(logSums)
	for j := range cols {
		top := float32(math.Inf(-1))
		for i := j; i < rows*cols; i += cols {
			top = max(top, scores[i])
		}
		var total float64
		for i := j; i < rows*cols; i += cols {
			scores[i] = exp((scores[i] - top) * scale)
			total += float64(scores[i])
		}
		for i := j; i < rows*cols; i += cols {
			scores[i] /= float32(total)
		}
		logSums[j] = top*scale + float32(math.Log(total))
	}
}

// softmaxColumnsGrad turns some rows of scores into their probabilities, and the gradients of those
// into the gradients of the scores. Dots holds each whole column's sum of probability times gradient.
func softmaxColumnsGrad(logSums, dots, scores, grads []float32, rows int, scale float32) {
	for row := range rows {
		for j, logSum := range logSums {
			i := row*len(logSums) + j
			scores[i] = exp(min(scores[i]*scale-logSum, 0))
			grads[i] = (grads[i] - dots[j]) * scores[i] * scale
		}
	}
}
