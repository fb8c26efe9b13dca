package padded

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/gopipe/gopipe/pipe"
)

var valueTypes = [...]arrow.DataType{
	pipe.Bool: arrow.FixedWidthTypes.Boolean, pipe.String: arrow.BinaryTypes.LargeString,
	pipe.Int8: arrow.PrimitiveTypes.Int8, pipe.Uint8: arrow.PrimitiveTypes.Uint8,
	pipe.Int16: arrow.PrimitiveTypes.Int16, pipe.Uint16: arrow.PrimitiveTypes.Uint16,
	pipe.Int32: arrow.PrimitiveTypes.Int32, pipe.Uint32: arrow.PrimitiveTypes.Uint32,
	pipe.Int64: arrow.PrimitiveTypes.Int64, pipe.Uint64: arrow.PrimitiveTypes.Uint64,
	pipe.Float32: arrow.PrimitiveTypes.Float32, pipe.Float64: arrow.PrimitiveTypes.Float64,
}

func typeOf(field *pipe.Field) arrow.DataType {
	t := valueTypes[field.Type]
	for _, n := range slices.Backward(field.Shape) {
		t = arrow.FixedSizeListOf(int32(n), t)
	}
	if field.Sequence {
		t = arrow.LargeListOf(t)
	}
	return t
}

// columnData wraps c's values in a list for each axis, from the innermost out.
func columnData(c *pipe.Column) arrow.ArrayData {
	rows := len(c.Lengths)
	offsets := make([]int64, rows+1)
	for i, n := range c.Lengths {
		if c.Type != pipe.String {
			n = int32(c.Width)
		}
		offsets[i+1] = offsets[i] + int64(n)
	}
	steps := int(offsets[rows])

	var missingRows, missingValues []int
	for _, null := range c.Nulls {
		if null.Value == pipe.WholeRow {
			missingRows = append(missingRows, null.Row)
		} else {
			missingValues = append(missingValues, int(offsets[null.Row])*c.StepSize()+null.Value)
		}
	}
	data := values(c, steps*c.StepSize(), missingValues)
	for axis, n := range slices.Backward(c.Shape) {
		outer := pipe.Field{Shape: c.Shape[:axis]}
		data = array.NewData(arrow.FixedSizeListOf(int32(n), data.DataType()), steps*outer.StepSize(),
			[]*memory.Buffer{nil}, []arrow.ArrayData{data}, 0, 0)
	}
	if c.Sequence {
		data = array.NewData(arrow.LargeListOf(data.DataType()), rows,
			[]*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets))}, []arrow.ArrayData{data}, 0, 0)
	}
	return withNulls(data, missingRows)
}

func values(c *pipe.Column, n int, missing []int) arrow.ArrayData {
	switch c.Type {
	case pipe.String:
		return withNulls(texts(&c.Text), missing)
	case pipe.Bool:
		bits := make([]byte, (n+7)/8)
		for i, b := range c.Data {
			bitutil.SetBitTo(bits, i, b != 0)
		}
		return withNulls(numbers(valueTypes[c.Type], n, bits), missing)
	}
	return withNulls(numbers(valueTypes[c.Type], n, c.Data), missing)
}

func numbers(t arrow.DataType, n int, data []byte) arrow.ArrayData {
	return array.NewData(t, n, []*memory.Buffer{nil, memory.NewBufferBytes(data)}, nil, 0, 0)
}

func texts(list *pipe.Strings) arrow.ArrayData {
	var data []byte
	offsets := make([]int64, list.Len()+1)
	for i := range list.Len() {
		data = append(data, list.Bytes(i)...)
		offsets[i+1] = int64(len(data))
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(offsets)), memory.NewBufferBytes(data)}
	return array.NewData(arrow.BinaryTypes.LargeString, list.Len(), buffers, nil, 0, 0)
}

func withNulls(data arrow.ArrayData, missing []int) arrow.ArrayData {
	if len(missing) == 0 {
		return data
	}
	valid := bytes.Repeat([]byte{0xff}, (data.Len()+7)/8)
	for _, i := range missing {
		bitutil.ClearBit(valid, i)
	}
	buffers := slices.Clone(data.Buffers())
	buffers[0] = memory.NewBufferBytes(valid)
	return array.NewData(data.DataType(), data.Len(), buffers, data.Children(), array.UnknownNullCount, 0)
}
