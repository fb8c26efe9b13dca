package gather

import "github.com/gopipe/gopipe/pipe"

// Wider returns the smallest type that holds every value of a and of b, if they are of one kind.
func Wider(a, b pipe.DType) (pipe.DType, bool) {
	switch {
	case a == b:
		return a, true
	case a.IsFloat() && b.IsFloat():
		return pipe.Float64, true
	case !a.IsInteger() || !b.IsInteger():
		return 0, false
	}
	a, b = min(a, b), max(a, b)
	if a >= pipe.Uint8 || b <= pipe.Int64 {
		return b, true
	}
	// a is signed and b is not.
	for ; a <= pipe.Int64; a++ {
		if a.Size() > b.Size() {
			return a, true
		}
	}
	return 0, false
}

type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

func widenRow(dst *pipe.Column, row int, src *pipe.Column, from int) {
	switch src.Type {
	case pipe.Int8:
		widenValues(dst, row, pipe.RowValues[int8](src, from))
	case pipe.Int16:
		widenValues(dst, row, pipe.RowValues[int16](src, from))
	case pipe.Int32:
		widenValues(dst, row, pipe.RowValues[int32](src, from))
	case pipe.Uint8:
		widenValues(dst, row, pipe.RowValues[uint8](src, from))
	case pipe.Uint16:
		widenValues(dst, row, pipe.RowValues[uint16](src, from))
	case pipe.Uint32:
		widenValues(dst, row, pipe.RowValues[uint32](src, from))
	default:
		widenValues(dst, row, pipe.RowValues[float32](src, from))
	}
}

func widenValues[T number](dst *pipe.Column, row int, values []T) {
	switch dst.Type {
	case pipe.Int16:
		convert(pipe.RowValues[int16](dst, row), values)
	case pipe.Int32:
		convert(pipe.RowValues[int32](dst, row), values)
	case pipe.Int64:
		convert(pipe.RowValues[int64](dst, row), values)
	case pipe.Uint16:
		convert(pipe.RowValues[uint16](dst, row), values)
	case pipe.Uint32:
		convert(pipe.RowValues[uint32](dst, row), values)
	case pipe.Uint64:
		convert(pipe.RowValues[uint64](dst, row), values)
	default:
		convert(pipe.RowValues[float64](dst, row), values)
	}
}

func convert[To, From number](dst []To, src []From) {
	for i, v := range src {
		dst[i] = To(v)
	}
}
