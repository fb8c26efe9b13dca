package pipe

import (
	"context"
	"fmt"
	"slices"
)

// Memory is a Source that holds its examples in memory, unpadded.
type Memory struct {
	fields  []Field
	tags    Strings
	columns []packedColumn
}

type packedColumn struct {
	lengths []int32
	// starts gives each example's first byte in data, or its first string in text.
	starts []int
	data   []byte
	text   Strings
	nulls  map[int][]int
}

func emptyMemory(fields []Field) *Memory {
	return &Memory{fields: fields, columns: make([]packedColumn, len(fields))}
}

// Fields describes every example.
func (m *Memory) Fields() []Field { return m.fields }

// Len returns the number of examples.
func (m *Memory) Len() int { return m.tags.Len() }

// Lengths returns each example's number of steps in a field.
func (m *Memory) Lengths(_ context.Context, field string) ([]int32, error) {
	i, err := findField(m.fields, field)
	if err != nil {
		return nil, err
	}
	return m.columns[i].lengths, nil
}

// Read fills dst with the examples ids.
func (m *Memory) Read(_ context.Context, ids []int64, dst *Batch) error {
	dst.Reset(m.fields, ids)
	for _, id := range ids {
		if id < 0 || id >= int64(m.Len()) {
			return fmt.Errorf("there is no example %d in a source of %d", id, m.Len())
		}
		dst.Tags.Append(m.tags.Bytes(int(id)))
	}
	for i := range m.columns {
		m.columns[i].read(ids, &dst.Columns[i])
	}
	return nil
}

// Close does nothing.
func (m *Memory) Close() error { return nil }

func (p *packedColumn) read(ids []int64, dst *Column) {
	for row, id := range ids {
		dst.Lengths[row] = p.lengths[id]
	}
	dst.Layout()
	for row, id := range ids {
		if dst.Type == String {
			for j := range int(p.lengths[id]) * dst.StepSize() {
				dst.Text.Append(p.text.Bytes(p.starts[id] + j))
			}
		} else {
			copy(dst.Row(row), p.data[p.starts[id]:])
		}
		if len(p.nulls) > 0 {
			for _, value := range p.nulls[int(id)] {
				dst.Nulls = append(dst.Nulls, Null{Row: row, Value: value})
			}
		}
	}
}

// begin adds an example whose values the caller then appends.
func (p *packedColumn) begin(length int32) {
	p.lengths, p.starts = append(p.lengths, length), append(p.starts, len(p.data)+p.text.Len())
}

// markNull marks a value of the last example as missing.
func (p *packedColumn) markNull(value int) {
	if p.nulls == nil {
		p.nulls = map[int][]int{}
	}
	p.nulls[len(p.lengths)-1] = append(p.nulls[len(p.lengths)-1], value)
}

// appendRow adds a copy of one example of b, whose columns are m's fields.
func (m *Memory) appendRow(b *Batch, row int) {
	m.tags.Append(b.Tags.Bytes(row))
	for i := range m.columns {
		p, column := &m.columns[i], &b.Columns[i]
		p.begin(column.Lengths[row])
		if column.Type == String {
			for j := range int(column.Lengths[row]) * column.StepSize() {
				p.text.Append(column.TextAt(row, j))
			}
		} else {
			p.data = append(p.data, column.Row(row)...)
		}
		first, _ := slices.BinarySearchFunc(column.Nulls, row, func(null Null, row int) int { return null.Row - row })
		for _, null := range column.Nulls[first:] {
			if null.Row != row {
				break
			}
			p.markNull(null.Value)
		}
	}
}
