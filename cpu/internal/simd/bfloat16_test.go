package simd

import (
	"math"
	"testing"
)

func TestRoundAndPair(t *testing.T) {
	cases := []struct{ bits, want uint32 }{
		{0x3f80_8000, 0x3f80}, {0x3f81_8000, 0x3f82}, {0x3f80_8001, 0x3f81}, {0xbf80_7fff, 0xbf80}, // ties go to even
		{0x7f7f_ffff, 0x7f80}, {0xff80_0000, 0xff80}, {0x8000_0000, 0x8000},
		{0x7f80_0001, 0x7fc0}, {0x7fff_ffff, 0x7fff}, {0xffff_ffff, 0xffff}, // NaN stays NaN
	}
	var src []float32
	for i := range 6 * len(cases) {
		src = append(src, math.Float32frombits(cases[i%len(cases)].bits))
	}
	for _, set := range Supported() {
		const rows, cols, stride = 3, 19, 20
		rounded, pairs := make([]float32, rows*cols), make([]float32, rows*cols)
		set.Round(rounded, cols, src, stride, rows, cols)
		set.Pair(pairs, cols, src, stride, rows, cols, 1)
		for i := range rounded {
			at := i/cols*stride + i%cols
			low, high := cases[at%len(cases)].want, cases[(at+1)%len(cases)].want
			if got, pair := math.Float32bits(rounded[i]), math.Float32bits(pairs[i]); got != low<<16 || pair != high<<16|low {
				t.Errorf("%s: element %d rounds to %#x and pairs to %#x, want the halves %#x and %#x", set.Name, i, got, pair, low, high)
			}
		}
	}
}
