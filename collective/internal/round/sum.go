package round

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/gopipe/gopipe/device"
)

// Summable reports whether Sum takes the type.
func Summable(dtype device.DType) bool { return dtype >= device.Float32 && dtype <= device.Int64 }

// Sum adds the others to total, in order. Sums of 16-bit floats are kept in float32 and rounded once.
func Sum(dtype device.DType, total []byte, others ...[]byte) {
	switch dtype {
	case device.Float32:
		for _, other := range others {
			gonum.Implementation{}.Saxpy(len(total)/4, 1, view[float32](other), 1, view[float32](total), 1)
		}
	case device.Int32:
		sumIntegers(view[int32](total), others)
	case device.Int64:
		sumIntegers(view[int64](total), others)
	case device.BFloat16, device.Float16:
		sumHalves(dtype, view[uint16](total), others)
	}
}

func view[T device.Element](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}

func sumIntegers[T int32 | int64](total []T, others [][]byte) {
	for _, other := range others {
		for i, value := range view[T](other)[:len(total)] {
			total[i] += value
		}
	}
}

func sumHalves(dtype device.DType, total []uint16, others [][]byte) {
	var block [512]float32
	for from := 0; from < len(total); from += len(block) {
		sums := block[:min(len(block), len(total)-from)]
		for i := range sums {
			sums[i] = negativeZero
		}
		addHalves(dtype, sums, total[from:])
		for _, other := range others {
			addHalves(dtype, sums, view[uint16](other)[from:])
		}
		narrow(dtype, total[from:], sums)
	}
}
