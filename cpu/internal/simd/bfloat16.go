package simd

import "math"

// BFloat16Loops serve matrix products whose inputs are rounded to bfloat16. A pair is two such
// numbers in the 32 bits of one float32, so that a Product can describe a matrix of them.
type BFloat16Loops struct {
	Round func(dst, src []float32)
	Pair  func(dst, low, high []float32)
	// MultiplyPairs is nil in a vector set whose processor has no instruction for it.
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

func round(dst, src []float32) {
	for i := range dst {
		dst[i] = math.Float32frombits(bfloat16Bits(src[i]) << 16)
	}
}

// pair rounds low and high, and stores them in those halves of dst.
func pair(dst, low, high []float32) {
	for i := range dst {
		dst[i] = math.Float32frombits(bfloat16Bits(high[i])<<16 | bfloat16Bits(low[i]))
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
