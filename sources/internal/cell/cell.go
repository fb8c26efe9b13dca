// Package cell packs one field of one example into bytes, and fills columns from such cells.
// It is the form in which decoded rows wait, without pointers, until they are read.
package cell

import (
	"encoding/binary"

	"github.com/gopipe/gopipe/pipe"
)

// Values collects the flattened values of one cell.
type Values struct {
	// Data holds numbers in the machine's byte order, or strings that each follow their length.
	Data []byte
	// Text, if set, takes the strings in place of Data.
	Text *pipe.Strings
	// Nulls lists the missing values by position, in order.
	Nulls []int
	Count int
}

// Reset empties v and keeps its memory.
func (v *Values) Reset() { v.Data, v.Nulls, v.Count = v.Data[:0], v.Nulls[:0], 0 }

// AddString adds a copy of text.
func (v *Values) AddString(text []byte) {
	v.Count++
	if v.Text != nil {
		v.Text.Append(text)
		return
	}
	v.Data = append(binary.AppendUvarint(v.Data, uint64(len(text))), text...)
}

// AddZeros adds n zeros or empty strings.
func (v *Values) AddZeros(t pipe.DType, n int) {
	if t == pipe.String {
		for range n {
			v.AddString(nil)
		}
		return
	}
	v.Data = append(v.Data, make([]byte, n*t.Size())...)
	v.Count += n
}

// AddNulls adds n missing values.
func (v *Values) AddNulls(t pipe.DType, n int) {
	for i := range n {
		v.Nulls = append(v.Nulls, v.Count+i)
	}
	v.AddZeros(t, n)
}

// SetMissing marks the empty v as a missing example of field, and returns its steps.
func (v *Values) SetMissing(field *pipe.Field) (steps int) {
	v.Nulls = append(v.Nulls, pipe.WholeRow)
	if field.Sequence {
		return 0
	}
	v.AddZeros(field.Type, field.StepSize())
	return 1
}

// Append appends the cell that holds v as so many steps.
func (v *Values) Append(dst []byte, steps int) []byte {
	dst = binary.AppendUvarint(dst, uint64(steps))
	dst = binary.AppendUvarint(dst, uint64(len(v.Nulls)))
	dst = binary.AppendUvarint(dst, uint64(len(v.Data)))
	dst = append(dst, v.Data...)
	for _, null := range v.Nulls {
		dst = binary.AppendVarint(dst, int64(null))
	}
	return dst
}

// Cell is a parsed cell. It shares the bytes that it was parsed from.
type Cell struct {
	steps       int
	data, nulls []byte
}

// Next parses the first of the cells that Append wrote, and returns the others.
func Next(cells []byte) (c Cell, rest []byte) {
	steps, cells := number(cells)
	nulls, cells := number(cells)
	size, cells := number(cells)
	rest = cells[size:]
	for range nulls {
		_, rest = number(rest)
	}
	return Cell{steps, cells[:size], cells[size : len(cells)-len(rest)]}, rest
}

func number(data []byte) (int, []byte) {
	if data[0] < 0x80 {
		return int(data[0]), data[1:]
	}
	value, n := binary.Uvarint(data)
	return int(value), data[n:]
}

// Fill lays out column and fills it with a cell a row.
func Fill(column *pipe.Column, cells []Cell) {
	for row := range cells {
		column.Lengths[row] = int32(cells[row].steps)
	}
	column.Layout()
	for row, c := range cells {
		if column.Type != pipe.String {
			copy(column.Row(row), c.data)
		} else {
			for data := c.data; len(data) > 0; {
				size, rest := number(data)
				column.Text.Append(rest[:size])
				data = rest[size:]
			}
		}
		for nulls := c.nulls; len(nulls) > 0; {
			value, n := binary.Varint(nulls)
			column.Nulls = append(column.Nulls, pipe.Null{Row: row, Value: int(value)})
			nulls = nulls[n:]
		}
	}
}
