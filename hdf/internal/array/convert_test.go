package array

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/gopipe/gopipe/hdf/internal/h5"
)

func TestWidenGivesEveryHalfItsValueInEveryPlace(t *testing.T) {
	const one, places = 0x3c00, 5
	stored, wide := make([]byte, 2*places), make([]byte, 4*places)
	for half := range 1 << 16 {
		exponent, fraction := half>>10&31, float64(half&1023)/1024
		want := math.Ldexp(1+fraction, exponent-15)
		switch {
		case exponent == 0:
			want = math.Ldexp(fraction, -14)
		case exponent == 31 && fraction == 0:
			want = math.Inf(1)
		case exponent == 31:
			want = math.NaN()
		}
		want = math.Copysign(want, float64(int16(half)))
		for place := range places {
			for i := range places {
				binary.NativeEndian.PutUint16(stored[2*i:], one)
			}
			binary.NativeEndian.PutUint16(stored[2*place:], uint16(half))
			widen(wide, stored, &h5.Type{Encoding: h5.Half})
			for i := range places {
				got, want := float64(math.Float32frombits(binary.NativeEndian.Uint32(wide[4*i:]))), want
				if i != place {
					want = 1
				}
				if math.Float64bits(got) != math.Float64bits(want) && (!math.IsNaN(got) || !math.IsNaN(want)) {
					t.Fatalf("with %#04x in place %d, place %d is %v, want %v", half, place, i, got, want)
				}
			}
		}
	}
}
