package table

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

var arrowTypes = map[pipe.DType]arrow.DataType{
	pipe.Bool: arrow.FixedWidthTypes.Boolean, pipe.String: arrow.BinaryTypes.String,
	pipe.Int8: arrow.PrimitiveTypes.Int8, pipe.Int16: arrow.PrimitiveTypes.Int16,
	pipe.Int32: arrow.PrimitiveTypes.Int32, pipe.Int64: arrow.PrimitiveTypes.Int64,
	pipe.Uint8: arrow.PrimitiveTypes.Uint8, pipe.Uint16: arrow.PrimitiveTypes.Uint16,
	pipe.Uint32: arrow.PrimitiveTypes.Uint32, pipe.Uint64: arrow.PrimitiveTypes.Uint64,
	pipe.Float32: arrow.PrimitiveTypes.Float32, pipe.Float64: arrow.PrimitiveTypes.Float64,
}

// Builder collects examples into record batches: a sequence as a list, and each fixed axis as a fixed-size list.
type Builder struct {
	Schema  *arrow.Schema
	columns []columnBuilder
	tagged  bool
	rows    int
}

type columnBuilder struct {
	pipe.Field
	data []byte
	// rowEnds counts steps, and textEnds bytes. Both start with 0.
	rowEnds, textEnds    []int32
	values               int
	nullRows, nullValues []int
}

// NewBuilder returns a builder for fields, after a first column of tags if tag names one.
func NewBuilder(fields []pipe.Field, tag string) (*Builder, error) {
	b := &Builder{tagged: tag != ""}
	if b.tagged {
		if slices.Contains(gather.Names(fields), tag) {
			return nil, fmt.Errorf("a field is already called %q: choose another name for the column of tags", tag)
		}
		fields = slices.Concat([]pipe.Field{{Name: tag, Type: pipe.String}}, fields)
	}
	var columns []arrow.Field
	for _, field := range fields {
		t := arrowTypes[field.Type]
		if t == nil || slices.Contains(field.Shape, 0) {
			return nil, fmt.Errorf("field %q is %s, which Arrow cannot store: leave it out", field.Name, field.Signature())
		}
		for _, length := range slices.Backward(field.Shape) {
			t = arrow.FixedSizeListOf(int32(length), t)
		}
		if field.Sequence {
			t = arrow.ListOf(t)
		}
		metadata, err := notesOf(field)
		if err != nil {
			return nil, err
		}
		columns = append(columns, arrow.Field{Name: field.Name, Type: t, Nullable: true, Metadata: metadata})
		b.columns = append(b.columns, columnBuilder{Field: field, rowEnds: []int32{0}, textEnds: []int32{0}})
	}
	b.Schema = arrow.NewSchema(columns, nil)
	return b, nil
}

// Rows returns the number of examples collected.
func (b *Builder) Rows() int { return b.rows }

// Bytes returns the size of their values.
func (b *Builder) Bytes() (size int) {
	for i := range b.columns {
		size += len(b.columns[i].data)
	}
	return size
}

// Add appends one row of a batch. After an error the builder is spoiled.
func (b *Builder) Add(batch *pipe.Batch, row int) error {
	for i := range b.columns {
		c := &b.columns[i]
		var err error
		if i == 0 && b.tagged {
			err = c.addText(batch.Tags.Bytes(row))
		} else {
			err = c.add(batch.Column(c.Name), row, b.rows)
		}
		if err != nil {
			return fmt.Errorf("example %q, field %q: %w", batch.Tags.Bytes(row), c.Name, err)
		}
	}
	b.rows++
	return nil
}

func (c *columnBuilder) add(from *pipe.Column, row, at int) error {
	if from == nil || from.Type != c.Type || !slices.Equal(from.Shape, c.Shape) || !c.Sequence && from.Lengths[row] != 1 {
		return fmt.Errorf("the batch does not hold it as %s, which the file was created for", c.Signature())
	}
	for _, null := range gather.NullsOf(from, row) {
		if null.Value == pipe.WholeRow || !c.Sequence && len(c.Shape) == 0 {
			c.nullRows = append(c.nullRows, at)
		} else {
			c.nullValues = append(c.nullValues, c.values+null.Value)
		}
	}
	count := int(from.Lengths[row]) * c.StepSize()
	if c.Type == pipe.String {
		for j := range count {
			if err := c.addText(from.TextAt(row, j)); err != nil {
				return err
			}
		}
	} else {
		c.data, c.values = append(c.data, from.Row(row)...), c.values+count
	}
	c.rowEnds = append(c.rowEnds, c.rowEnds[at]+from.Lengths[row])
	if len(c.data) > math.MaxInt32 {
		return fmt.Errorf("it is too large for a record batch (%d bytes): cut it into chunks", len(c.data))
	}
	return nil
}

func (c *columnBuilder) addText(text []byte) error {
	if !utf8.Valid(text) {
		return fmt.Errorf("%q is not UTF-8, as Arrow's strings must be: convert it", text[:min(len(text), 40)])
	}
	c.data = append(c.data, text...)
	c.textEnds = append(c.textEnds, int32(len(c.data)))
	c.values++
	return nil
}

// Flush hands the collected examples to write, which must not keep them, and starts afresh.
func (b *Builder) Flush(write func(arrow.RecordBatch) error) error {
	arrays := make([]arrow.Array, len(b.columns))
	for i := range b.columns {
		c := &b.columns[i]
		arrays[i] = array.MakeFromData(c.level(b.Schema.Field(i).Type, b.rows, c.nullRows))
	}
	err := write(array.NewRecordBatch(b.Schema, arrays, int64(b.rows)))
	for i := range b.columns {
		c := &b.columns[i]
		*c = columnBuilder{Field: c.Field, data: c.data[:0], rowEnds: c.rowEnds[:1], textEnds: c.textEnds[:1]}
	}
	b.rows = 0
	return err
}

// level returns the array of so many items of type t.
func (c *columnBuilder) level(t arrow.DataType, items int, nulls []int) arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	var children []arrow.ArrayData
	switch t := t.(type) {
	case *arrow.ListType:
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(c.rowEnds)))
		children = append(children, c.level(t.Elem(), int(c.rowEnds[items]), nil))
	case *arrow.FixedSizeListType:
		children = append(children, c.level(t.Elem(), items*int(t.Len()), nil))
	case *arrow.StringType:
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(c.textEnds)), memory.NewBufferBytes(c.data))
	case *arrow.BooleanType:
		packed := make([]byte, bitutil.BytesForBits(int64(items)))
		for i, value := range c.data {
			bitutil.SetBitTo(packed, i, value != 0)
		}
		buffers = append(buffers, memory.NewBufferBytes(packed))
	default:
		buffers = append(buffers, memory.NewBufferBytes(c.data))
	}
	if children == nil {
		nulls = slices.Concat(nulls, c.nullValues)
	}
	if len(nulls) > 0 {
		valid := slices.Repeat([]byte{0xff}, int(bitutil.BytesForBits(int64(items))))
		for _, i := range nulls {
			bitutil.ClearBit(valid, i)
		}
		buffers[0] = memory.NewBufferBytes(valid)
	}
	return array.NewData(t, items, buffers, children, len(nulls), 0)
}
