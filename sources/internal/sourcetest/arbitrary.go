package sourcetest

import (
	"fmt"

	"pgregory.net/rapid"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/cell"
)

// Arbitrary draws a batch with any types, shapes, lengths and nulls.
func Arbitrary(t *rapid.T) (*pipe.Batch, []pipe.Field) {
	fields := make([]pipe.Field, rapid.IntRange(1, 3).Draw(t, "fields"))
	for i := range fields {
		fields[i] = pipe.Field{
			Name:     fmt.Sprint("f", i),
			Type:     pipe.DType(rapid.IntRange(int(pipe.Bool), int(pipe.String)).Draw(t, "type")),
			Sequence: rapid.Bool().Draw(t, "sequence"),
			Shape:    rapid.SliceOfN(rapid.IntRange(1, 3), 0, 2).Draw(t, "shape"),
		}
	}
	batch := new(pipe.Batch)
	batch.Reset(fields, make([]int64, rapid.IntRange(0, 10).Draw(t, "rows")))
	for range batch.Len() {
		batch.Tags.AppendString(rapid.StringN(0, 3, -1).Draw(t, "tag"))
	}
	for i := range fields {
		cells := make([]cell.Cell, batch.Len())
		for row := range cells {
			cells[row] = arbitraryCell(t, &fields[i])
		}
		cell.Fill(&batch.Columns[i], cells)
	}
	return batch, fields
}

func arbitraryCell(t *rapid.T, field *pipe.Field) cell.Cell {
	isNull := func() bool { return rapid.IntRange(0, 9).Draw(t, "null") == 7 }
	var values cell.Values
	steps := 1
	if field.Sequence {
		steps = rapid.IntRange(0, 3).Draw(t, "steps")
	}
	if isNull() {
		steps = values.SetMissing(field)
	}
	for values.Count < steps*field.StepSize() {
		switch size := field.Type.Size(); {
		case isNull():
			values.AddNulls(field.Type, 1)
		case field.Type == pipe.String:
			values.AddString([]byte(rapid.StringN(0, 20, -1).Draw(t, "text")))
		default:
			most := byte(255)
			if field.Type == pipe.Bool {
				most = 1
			}
			values.Data = append(values.Data, rapid.SliceOfN(rapid.ByteMax(most), size, size).Draw(t, "bytes")...)
			values.Count++
		}
	}
	c, _ := cell.Next(values.Append(nil, steps))
	return c
}
