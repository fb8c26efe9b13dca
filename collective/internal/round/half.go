package round

import (
	"math"

	"github.com/gopipe/gopipe/device"
)

// negativeZero is the one value that changes nothing it is added to.
var negativeZero = math.Float32frombits(1 << 31)

func addHalves(dtype device.DType, sums []float32, halves []uint16) {
	halves = halves[:len(sums)]
	if dtype == device.BFloat16 {
		for i, half := range halves {
			sums[i] += math.Float32frombits(uint32(half) << 16)
		}
		return
	}
	for i, half := range halves {
		sums[i] += fromFloat16(half)
	}
}

func narrow(dtype device.DType, halves []uint16, values []float32) {
	halves = halves[:len(values)]
	if dtype == device.BFloat16 {
		for i, value := range values {
			halves[i] = toBFloat16(value)
		}
		return
	}
	for i, value := range values {
		halves[i] = toFloat16(value)
	}
}

const (
	infinityBits = 0x7f800000
	// rebias is the difference between the exponent biases of float32 and float16, in place.
	rebias = (127 - 15) << 23
)

func toBFloat16(value float32) uint16 {
	bits := math.Float32bits(value)
	if bits&^(1<<31) > infinityBits {
		return 0x7fc0
	}
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

func fromFloat16(half uint16) float32 {
	magnitude := uint32(half & 0x7fff)
	bits := magnitude<<13 + rebias
	if magnitude >= 0x7c00 {
		bits |= infinityBits
	} else if magnitude < 0x400 {
		bits = math.Float32bits(float32(magnitude) * 0x1p-24)
	}
	return math.Float32frombits(bits | uint32(half>>15)<<31)
}

func toFloat16(value float32) uint16 {
	bits := math.Float32bits(value)
	sign, bits := uint16(bits>>31)<<15, bits&^(1<<31)
	switch magnitude := math.Float32frombits(bits); {
	case bits > infinityBits:
		return 0x7e00
	case magnitude >= 65520:
		return sign | 0x7c00
	case magnitude < 0x1p-14:
		// Beside 0.5, float32 has the spacing of float16's subnormals, so the addition does the rounding.
		return sign | uint16(math.Float32bits(magnitude+0.5))
	}
	return sign | uint16((bits-rebias+0xfff+bits>>13&1)>>13)
}
