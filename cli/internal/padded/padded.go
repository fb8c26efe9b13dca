// Package padded writes padded batches as an Arrow IPC stream, a record batch for each.
//
// A stream has one schema while batches differ in width, so a sequence is a list whose rows all have
// the batch's width: its values are the padded array, which a reader reshapes without copying.
package padded

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/gopipe/gopipe/pipe"
)

const lengthsSuffix = "_lengths"

// Writer writes one stream.
type Writer struct {
	out    io.Writer
	schema *arrow.Schema
	stream *ipc.Writer
}

// NewWriter begins a stream with the columns step and tag, each field, and NAME_lengths after each sequence.
func NewWriter(w io.Writer, fields []pipe.Field, metadata map[string]string) (*Writer, error) {
	columns := []arrow.Field{
		{Name: "step", Type: arrow.PrimitiveTypes.Int64},
		{Name: "tag", Type: arrow.BinaryTypes.LargeString},
	}
	for _, field := range fields {
		about, err := describe(&field)
		if err != nil {
			return nil, err
		}
		columns = append(columns, arrow.Field{Name: field.Name, Type: typeOf(&field), Nullable: true, Metadata: about})
		if field.Sequence {
			columns = append(columns, arrow.Field{Name: field.Name + lengthsSuffix, Type: arrow.PrimitiveTypes.Int32})
		}
	}
	schema := arrow.NewSchema(columns, new(arrow.MetadataFrom(metadata)))
	for _, field := range fields {
		if len(schema.FieldIndices(field.Name)) > 1 {
			return nil, fmt.Errorf("field %q has the name of a column that the stream adds: rename it, or leave it out with select", field.Name)
		}
	}
	return &Writer{w, schema, ipc.NewWriter(w, ipc.WithSchema(schema))}, nil
}

func describe(field *pipe.Field) (arrow.Metadata, error) {
	about := map[string]string{}
	if field.Classes > 0 {
		about["classes"] = strconv.Itoa(field.Classes)
	}
	if len(field.Labels) > 0 {
		labels, err := json.Marshal(field.Labels)
		if err != nil {
			return arrow.Metadata{}, err
		}
		about["labels"] = string(labels)
	}
	return arrow.MetadataFrom(about), nil
}

// Write appends batch, which belongs to the given step. It keeps no reference to it.
func (w *Writer) Write(step int, batch *pipe.Batch) error {
	rows := batch.Len()
	columns := []arrow.ArrayData{
		numbers(arrow.PrimitiveTypes.Int64, rows, arrow.GetBytes(slices.Repeat([]int64{int64(step)}, rows))),
		texts(&batch.Tags),
	}
	for i := range batch.Columns {
		column := &batch.Columns[i]
		columns = append(columns, columnData(column))
		if column.Sequence {
			columns = append(columns, numbers(arrow.PrimitiveTypes.Int32, rows, arrow.GetBytes(column.Lengths)))
		}
	}
	arrays := make([]arrow.Array, len(columns))
	for i, data := range columns {
		arrays[i] = array.MakeFromData(data)
	}
	return w.stream.Write(array.NewRecordBatch(w.schema, arrays, int64(rows)))
}

// Close ends the stream.
func (w *Writer) Close() error { return w.stream.Close() }

// Abort ends the stream in the middle of a message. Readers take a stream that stops between
// messages for a complete one, and a trainer would then miss the rest of its epoch without an error.
func (w *Writer) Abort() {
	const promiseOfEightBytes = "\xff\xff\xff\xff\x08\x00\x00\x00"
	_, _ = io.WriteString(w.out, promiseOfEightBytes+"\x00")
}
