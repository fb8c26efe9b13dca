package simd

import "math"

// BFloat16Loops serve matrix products whose inputs are rounded to bfloat16. A pair is two such
// numbers in the 32 bits of one float32, so that a Product can describe a matrix of them.
type BFloat16Loops struct {
	Round func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)
	Pair  func(dst []float32, dstStride int, src []float32, srcStride, rows, cols, partner int)
	// MultiplyPairs is nil in a vector set that has no instruction for it.
	MultiplyPairs func(p *Product)
}

var plainBFloat16 = BFloat16Loops{Round: round, Pair: pair, MultiplyPairs: multiplyPairs}

// bfloat16Bits rounds to the nearest even, and keeps a NaN one.
func bfloat16Bits(x float32) uint32 {
	if math.IsNaN(float64(x)) {
		return math.Float32bits(x)>>16 | 0x40
	}
	return shiftToEven(math.Float32bits(x), 16)
}

// round stores the nearest bfloat16 to each element of src (rows, cols). That is also a pair with 0 in its low half.
func round(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	for i := range rows {
		for j, x := range src[i*srcStride:][:cols] {
			dst[i*dstStride+j] = math.Float32frombits(bfloat16Bits(x) << 16)
		}
	}
}

// pair is round into the low halves, with the elements that lie partner further on in the high ones.
func pair(dst []float32, dstStride int, src []float32, srcStride, rows, cols, partner int) {
	for i := range rows {
		for j, x := range src[i*srcStride:][:cols] {
			dst[i*dstStride+j] = math.Float32frombits(bfloat16Bits(src[i*srcStride+j+partner])<<16 | bfloat16Bits(x))
		}
	}
}

// multiplyPairs is multiply where A and B hold pairs. As in VDPBF16PS, each step adds the product
// of the high halves and then that of the low ones. That instruction also takes subnormal numbers for 0.
func multiplyPairs(p *Product) { eachOf(p, multiplyOnePair) }

func multiplyOnePair(p Product) {
	for i := range p.Rows {
		for j := range p.Cols {
			var sum float32
			for k := range p.Depth {
				a, b := math.Float32bits(p.A[i*p.AStride+k*p.AStep]), math.Float32bits(p.B[k*p.BStep+j/plainPanel*p.BPanel+j%plainPanel])
				sum += math.Float32frombits(a&^0xffff) * math.Float32frombits(b&^0xffff)
				sum += math.Float32frombits(a<<16) * math.Float32frombits(b<<16)
			}
			if p.Bias != nil {
				sum += p.Bias[j]
			}
			if p.Add {
				sum += p.C[i*p.CStride+j]
			}
			p.C[i*p.CStride+j] = sum
		}
	}
}
