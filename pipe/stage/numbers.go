package stage

import "github.com/gopipe/gopipe/pipe"

// number is the Go type of a numeric field's values.
type number interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// appendRow appends a row of any numeric or boolean column, converted as Go converts.
func appendRow[T number](dst []T, c *pipe.Column, row int) []T {
	switch c.Type {
	case pipe.Int8:
		return appendConverted(dst, pipe.RowValues[int8](c, row))
	case pipe.Int16:
		return appendConverted(dst, pipe.RowValues[int16](c, row))
	case pipe.Int32:
		return appendConverted(dst, pipe.RowValues[int32](c, row))
	case pipe.Int64:
		return appendConverted(dst, pipe.RowValues[int64](c, row))
	case pipe.Uint16:
		return appendConverted(dst, pipe.RowValues[uint16](c, row))
	case pipe.Uint32:
		return appendConverted(dst, pipe.RowValues[uint32](c, row))
	case pipe.Uint64:
		return appendConverted(dst, pipe.RowValues[uint64](c, row))
	case pipe.Float32:
		return appendConverted(dst, pipe.RowValues[float32](c, row))
	case pipe.Float64:
		return appendConverted(dst, pipe.RowValues[float64](c, row))
	}
	return appendConverted(dst, c.Row(row))
}

func appendConverted[T, From number](dst []T, values []From) []T {
	for _, value := range values {
		dst = append(dst, T(value))
	}
	return dst
}
