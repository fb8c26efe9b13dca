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

// Scores is a dense matrix (Rows, len(LogSums)) whose softmax runs down the columns, after a product with Scale.
// Rows and Scale are positive. Column j has only its first Seen + j % Period rows, and the rest count as -Inf.
type Scores struct {
	Values, LogSums []float32
	Rows            int
	// Period is a multiple of Group.
	Seen, Period int32
	Scale        float32
}

// end returns the place in Values where the rows that column j has end.
func (s *Scores) end(j int) int { return min(int(s.Seen)+j%int(s.Period), s.Rows) * len(s.LogSums) }

// softmaxColumns replaces the scores by their probabilities, and stores the log of each denominator. Seen is positive.
func softmaxColumns(s *Scores) {
	cols, scores := len(s.LogSums), s.Values
	for j := range cols {
		top, end := float32(math.Inf(-1)), s.end(j)
		for i := j; i < end; i += cols {
			top = max(top, scores[i])
		}
		var total float64
		for i := j; i < s.Rows*cols; i += cols {
			if scores[i] = exp((scores[i] - top) * s.Scale); i >= end {
				scores[i] = 0
			}
			total += float64(scores[i])
		}
		for i := j; i < s.Rows*cols; i += cols {
			scores[i] /= float32(total)
		}
		s.LogSums[j] = top*s.Scale + float32(math.Log(total))
	}
}

// softmaxColumnsGrad turns scores into their probabilities, and the gradients of those into the gradients of the scores.
// The rows may be only some of a column's: dots holds each whole column's sum of probability times gradient.
func softmaxColumnsGrad(s *Scores, grads, dots []float32) {
	cols, scores := len(s.LogSums), s.Values
	for j, logSum := range s.LogSums {
		for i, end := j, s.end(j); i < s.Rows*cols; i += cols {
			if scores[i] = exp(min(scores[i]*s.Scale-logSum, 0)); i >= end {
				scores[i] = 0
			}
			grads[i] = (grads[i] - dots[j]) * scores[i] * s.Scale
		}
	}
}
