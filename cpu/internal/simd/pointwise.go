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

// addRows adds each row of the dense x (rows, len(sums)) to sums, in order.
func addRows(sums, x []float32, rows int) {
	for i := range rows {
		add(sums, sums, x[i*len(sums):])
	}
}

// dropout takes a row for each key. A dropped element is 0 and depends on no input, even one that is NaN.
func dropout(rowKeys []uint64, dst, src []float32, stride, cols int, firstChannel, threshold uint32, scale float32) {
	for i, key := range rowKeys {
		for j, x := range src[i*stride:][:cols] {
			if kernel.DropoutBits(key, firstChannel+uint32(j)) >= threshold {
				dst[i*stride+j] = x * scale
			} else {
				dst[i*stride+j] = 0
			}
		}
	}
}
