package simd

import "github.com/gopipe/gopipe/device/kernel"

func add(dst, a, b []float32) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func addScaled(dst, src []float32, scale float32) {
	for i := range dst {
		dst[i] += src[i] * scale
	}
}

func scale(dst, src []float32, scale float32) {
	for i := range dst {
		dst[i] = src[i] * scale
	}
}

func affine(dst, src []float32, scale, shift float32) {
	for i := range dst {
		dst[i] = src[i]*scale + shift
	}
}

// dropout stores 0 in a dropped element, which depends on no input, even where that is NaN.
func dropout(dst, src []float32, rowKey uint64, firstChannel, threshold uint32, scale float32) {
	for i := range dst {
		if kernel.DropoutBits(rowKey, firstChannel+uint32(i)) >= threshold {
			dst[i] = src[i] * scale
		} else {
			dst[i] = 0
		}
	}
}
