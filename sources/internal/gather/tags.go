package gather

import (
	"fmt"
	"strconv"

	"github.com/gopipe/gopipe/pipe"
)

// RowTags gives each example of dst its row number as a tag.
func RowTags(dst *pipe.Batch, firstRow int64) {
	var digits [20]byte
	for _, id := range dst.IDs {
		dst.Tags.Append(strconv.AppendInt(digits[:0], firstRow+id, 10))
	}
}

// CheckTagField reports a field whose values cannot be tags.
func CheckTagField(field *pipe.Field) error {
	if len(field.Shape) > 0 || field.Type != pipe.String && !field.Type.IsInteger() {
		return fmt.Errorf("the tag column %q holds %s: name a column of strings or whole numbers", field.Name, field.Signature())
	}
	return nil
}

// ColumnTags gives each example of dst its value in column as a tag.
func ColumnTags(dst *pipe.Batch, column *pipe.Column) error {
	var digits [20]byte
	for row, id := range dst.IDs {
		if column.Lengths[row] != 1 || len(NullsOf(column, row)) > 0 {
			return fmt.Errorf("row %d has no single value in the tag column %q: fill it in, or name another column", id, column.Name)
		}
		if column.Type == pipe.String {
			dst.Tags.Append(column.TextAt(row, 0))
		} else {
			dst.Tags.Append(appendInteger(digits[:0], column, row))
		}
	}
	return nil
}

func appendInteger(dst []byte, c *pipe.Column, row int) []byte {
	var value int64
	switch c.Type {
	case pipe.Int8:
		value = int64(pipe.RowValues[int8](c, row)[0])
	case pipe.Int16:
		value = int64(pipe.RowValues[int16](c, row)[0])
	case pipe.Int32:
		value = int64(pipe.RowValues[int32](c, row)[0])
	case pipe.Int64:
		value = pipe.RowValues[int64](c, row)[0]
	case pipe.Uint8:
		value = int64(pipe.RowValues[uint8](c, row)[0])
	case pipe.Uint16:
		value = int64(pipe.RowValues[uint16](c, row)[0])
	case pipe.Uint32:
		value = int64(pipe.RowValues[uint32](c, row)[0])
	default:
		return strconv.AppendUint(dst, pipe.RowValues[uint64](c, row)[0], 10)
	}
	return strconv.AppendInt(dst, value, 10)
}
