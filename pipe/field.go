package pipe

import (
	"fmt"
	"strings"

	"github.com/gopipe/gopipe/internal/suggest"
)

// DType is the type of a field's values.
type DType uint8

// The value types. Sources widen 16-bit floats to Float32.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	String
)

var dtypes = [...]struct {
	name string
	size int
}{
	{"invalid", 0}, {"bool", 1}, {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
	{"uint8", 1}, {"uint16", 2}, {"uint32", 4}, {"uint64", 8}, {"float32", 4}, {"float64", 8}, {"string", 0},
}

// String returns the type's name as NumPy spells it.
func (t DType) String() string { return dtypes[t].name }

// Size returns the bytes of one value, or 0 for String.
func (t DType) Size() int { return dtypes[t].size }

// IsInteger reports whether t is a signed or unsigned integer type.
func (t DType) IsInteger() bool { return t >= Int8 && t <= Uint64 }

// IsFloat reports whether t is Float32 or Float64.
func (t DType) IsFloat() bool { return t == Float32 || t == Float64 }

// Field describes one named value of every example.
type Field struct {
	Name string
	Type DType
	// Sequence is true where the first axis varies from example to example.
	// Any other field is held as a sequence of exactly one step.
	Sequence bool
	// Shape lists the fixed axes of one step; it is empty for ids, numbers and strings.
	Shape []int
	// Classes is the number of distinct ids of a field of class ids, or 0 if unknown.
	Classes int
	// Labels names each class id, where the source or a stage knows the names.
	Labels []string
	// Split tells how text was cut into the labels, so that Text can undo it.
	Split Split
	// SampleRate is the steps a second of a waveform, or 0 for any other field.
	SampleRate int
}

// StepSize returns the number of values in one step.
func (f *Field) StepSize() int {
	size := 1
	for _, n := range f.Shape {
		size *= n
	}
	return size
}

// Signature returns the type and axes, such as "float32[time, 80]".
func (f *Field) Signature() string {
	var axes []string
	if f.Sequence {
		axes = append(axes, "time")
	}
	for _, n := range f.Shape {
		axes = append(axes, fmt.Sprint(n))
	}
	if len(axes) == 0 {
		return f.Type.String()
	}
	return f.Type.String() + "[" + strings.Join(axes, ", ") + "]"
}

func findField(fields []Field, name string) (int, error) {
	for i := range fields {
		if fields[i].Name == name {
			return i, nil
		}
	}
	if name == "" {
		return 0, fmt.Errorf("a field is needed: give field: with one of %s", strings.Join(fieldNames(fields), ", "))
	}
	return 0, fmt.Errorf("there is no field %q: %s", name, suggest.Fix(name, fieldNames(fields)))
}

func fieldNames(fields []Field) []string {
	names := make([]string, len(fields))
	for i := range fields {
		names[i] = fields[i].Name
	}
	return names
}
