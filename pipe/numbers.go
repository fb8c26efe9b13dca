package pipe

import "slices"

// Number is the Go type of a numeric field's values.
type Number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// AppendRow appends the real values of a row of any numeric or boolean column, converted as Go converts.
func AppendRow[T Number](dst []T, c *Column, row int) []T {
	switch c.Type {
	case Int8:
		return appendConverted(dst, RowValues[int8](c, row))
	case Int16:
		return appendConverted(dst, RowValues[int16](c, row))
	case Int32:
		return appendConverted(dst, RowValues[int32](c, row))
	case Int64:
		return appendConverted(dst, RowValues[int64](c, row))
	case Uint16:
		return appendConverted(dst, RowValues[uint16](c, row))
	case Uint32:
		return appendConverted(dst, RowValues[uint32](c, row))
	case Uint64:
		return appendConverted(dst, RowValues[uint64](c, row))
	case Float32:
		return appendConverted(dst, RowValues[float32](c, row))
	case Float64:
		return appendConverted(dst, RowValues[float64](c, row))
	}
	return appendConverted(dst, c.Row(row))
}

func appendConverted[T, From Number](dst []T, values []From) []T {
	if same, ok := any(&values).(*[]T); ok {
		return append(dst, *same...)
	}
	dst = slices.Grow(dst, len(values))[:len(dst)+len(values)]
	added := dst[len(dst)-len(values):][:len(values)]
	for i, value := range values {
		added[i] = T(value)
	}
	return dst
}
