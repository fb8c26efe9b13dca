package table

import (
	"math"
	"testing"
)

func TestWidenHalf(t *testing.T) {
	for half, want := range map[uint16]float64{0x0001: 0x1p-24, 0x83ff: -1023 * 0x1p-24, 0x0400: 0x1p-14, 0x3c00: 1, 0x7bff: 65504, 0xfc00: math.Inf(-1)} {
		if got := math.Float32frombits(widenHalf(half)); float64(got) != want {
			t.Errorf("%#04x: got %v, want %v", half, got, want)
		}
	}
	if got := math.Float32frombits(widenHalf(0x7e00)); !math.IsNaN(float64(got)) {
		t.Errorf("got %v for NaN", got)
	}
}
