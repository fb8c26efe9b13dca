package round

import (
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/device"
)

// Every value must survive the way back, and every midpoint go to its even neighbour.
func TestHalvesRoundToNearestEven(t *testing.T) {
	for dtype, infinity := range map[device.DType]uint16{device.Float16: 0x7c00, device.BFloat16: 0x7f80} {
		widen := func(half uint16) float32 {
			wide := []float32{negativeZero}
			addHalves(dtype, wide, []uint16{half})
			return wide[0]
		}
		for half := range infinity {
			low := widen(half)
			middle := low + (widen(half+1)-low)/2
			if half+1 == infinity {
				middle = low + (low-widen(half-1))/2
			}
			values := []float32{low, -low, math.Nextafter32(middle, 0), middle, math.Nextafter32(middle, math.MaxFloat32)}
			got, want := make([]uint16, 5), []uint16{half, half | 0x8000, half, half + half&1, half + 1}
			if narrow(dtype, got, values); !slices.Equal(got, want) {
				t.Fatalf("%v: %v became %x, want %x", dtype, values, got, want)
			}
		}
		got := make([]uint16, 2)
		narrow(dtype, got, []float32{widen(infinity), math.Float32frombits(0x7f800001)})
		if nan := widen(got[1]); got[0] != infinity || !math.IsNaN(float64(nan)) {
			t.Errorf("%v: infinity and NaN became %x", dtype, got)
		}
	}
	for half, want := range map[uint16]float32{1: 0x1p-24, 0x400: 0x1p-14, 0x3c00: 1, 0xc000: -2, 0x7bff: 65504} {
		if got := fromFloat16(half); got != want {
			t.Errorf("float16 %x is %v, want %v", half, got, want)
		}
	}
}

func TestHalvesAreRoundedOnce(t *testing.T) {
	total, one := []uint16{toBFloat16(256)}, device.Bytes([]uint16{toBFloat16(1)})
	if Sum(device.BFloat16, device.Bytes(total), one, one); total[0] != toBFloat16(258) {
		t.Errorf("256 + 1 + 1 = %x", total[0])
	}
}
