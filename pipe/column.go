package pipe

import (
	"fmt"
	"slices"
	"unsafe"
)

// Column holds one field of a batch's examples, a row an example.
//
// Numbers form an array (rows, Width, Shape...) in the machine's byte order, padded with zeros.
// Strings are not padded: they lie in Text, row after row.
type Column struct {
	Field
	// Lengths gives each row's real steps; Width is the largest of them.
	Lengths []int32
	Width   int
	Data    []byte
	Text    Strings
	// Nulls lists what the source marks as missing, in row order. A missing value
	// holds zero or the empty string, and a missing sequence has length 0.
	Nulls []Null

	firstText []int
	originals originals
	// finiteRows counts the leading rows that SetRow has found to be finite.
	finiteRows int
}

// Null locates a missing value.
type Null struct {
	Row int
	// Value counts within the row's flattened values, or is WholeRow.
	Value int
}

// WholeRow is the Value of a Null that stands for an example's entire field.
const WholeRow = -1

// Layout sizes the column for its Lengths, zeroes the padding and empties Text and Nulls.
// The caller then fills every Row, or appends every string in order.
func (c *Column) Layout() {
	c.Width = 0
	for _, n := range c.Lengths {
		c.Width = max(c.Width, int(n))
	}
	c.Nulls, c.finiteRows = c.Nulls[:0], 0
	c.originals.reset()
	if c.Type == String {
		c.layoutText()
		return
	}
	step := c.StepBytes()
	stride := c.Width * step
	c.Data = resizeAligned(c.Data, len(c.Lengths)*stride)
	for i, n := range c.Lengths {
		clear(c.Data[i*stride+int(n)*step : (i+1)*stride])
	}
}

func (c *Column) layoutText() {
	c.Data = c.Data[:0]
	c.Text.Reset()
	c.firstText = slices.Grow(c.firstText[:0], len(c.Lengths))
	next, step := 0, c.StepSize()
	for _, n := range c.Lengths {
		c.firstText = append(c.firstText, next)
		next += int(n) * step
	}
}

// StepBytes returns the bytes of one step of a numeric column.
func (c *Column) StepBytes() int { return c.StepSize() * c.Type.Size() }

// Row returns the bytes of row i's real steps.
func (c *Column) Row(i int) []byte {
	step := c.StepBytes()
	start := i * c.Width * step
	return c.Data[start : start+int(c.Lengths[i])*step]
}

// SetRow copies values, all the bytes of row i, into it. Where every row is set so, in order, float32
// values are checked for being finite while they are in cache, and not again: the caller must not
// make them otherwise afterwards. It is not safe for concurrent use.
func (c *Column) SetRow(i int, values []byte) {
	const cached = 16 << 10
	row := c.Row(i)
	if c.Type != Float32 || i != c.finiteRows || len(values) != len(row) {
		c.finiteRows = min(c.finiteRows, i)
		copy(row, values)
		return
	}
	finite := true
	for len(row) > 0 {
		piece := row[:min(len(row), cached)]
		copy(piece, values)
		finite = finite && allFinite(piece)
		row, values = row[len(piece):], values[len(piece):]
	}
	if finite {
		c.finiteRows++
	}
}

// TextAt returns string j of row i without copying; j is 0 for a plain string field.
func (c *Column) TextAt(i, j int) []byte { return c.Text.Bytes(c.firstText[i] + j) }

// Element is the Go type of a numeric or boolean field's values.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// TypeOf returns the DType that holds values of T.
func TypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case bool:
		return Bool
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	case float32:
		return Float32
	default:
		return Float64
	}
}

// Values returns the whole padded array of c, sharing its memory. It panics if T is not c's type.
func Values[T Element](c *Column) []T { return view[T](c, c.Data) }

// RowValues returns the real values of row i, sharing c's memory. It panics if T is not c's type.
func RowValues[T Element](c *Column, i int) []T { return view[T](c, c.Row(i)) }

func view[T Element](c *Column, data []byte) []T {
	if want := TypeOf[T](); want != c.Type {
		panic(fmt.Sprintf("pipe: field %q holds %v, not %v", c.Name, c.Type, want))
	}
	if len(data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), len(data)/c.Type.Size())
}

// resizeAligned returns n bytes of unspecified content, aligned for any Element.
func resizeAligned(data []byte, n int) []byte {
	if n <= cap(data) {
		return data[:n]
	}
	return alignedBytes(n + n/4)[:n]
}

// alignedBytes returns n bytes or a few more.
func alignedBytes(n int) []byte {
	words := make([]uint64, n/8+1)
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))
}
