package pipe

import (
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// Example is one example as plain Go values.
type Example struct {
	// Tag defaults to the example's index, if no example has one.
	Tag string
	// Fields holds strings, numbers and bools, or slices of them nested to any depth, whose
	// outermost axis is time. An int counts as int64. A nil, or an absent key, is a missing value.
	Fields map[string]any
}

// NewMemory copies examples into a source. With nil fields they are inferred and sorted by name;
// give them to set their order, Classes, Labels or SampleRate.
func NewMemory(fields []Field, examples ...Example) (*Memory, error) {
	if fields == nil {
		fields = inferFields(examples)
	}
	for _, field := range fields {
		if field.Type == 0 {
			return nil, fmt.Errorf("field %q has no type: give it strings, numbers or slices of them, or describe it", field.Name)
		}
	}
	m := emptyMemory(fields)
	tagged := slices.ContainsFunc(examples, func(e Example) bool { return e.Tag != "" })
	for i, example := range examples {
		if !tagged {
			example.Tag = strconv.Itoa(i)
		}
		m.tags.AppendString(example.Tag)
		for name := range example.Fields {
			if _, err := findField(fields, name); err != nil {
				return nil, fmt.Errorf("example %q (row %d): %w", example.Tag, i, err)
			}
		}
		for f := range fields {
			field, value := &fields[f], example.Fields[fields[f].Name]
			if !m.columns[f].appendValue(field, value) {
				return nil, fmt.Errorf("example %q (row %d), field %q: this %T does not fit %s: give every example the same type and step shape",
					example.Tag, i, field.Name, value, field.Signature())
			}
		}
	}
	return m, nil
}

var typeOfKind = map[reflect.Kind]DType{
	reflect.Bool: Bool, reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64, reflect.Int: Int64,
	reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
	reflect.Float32: Float32, reflect.Float64: Float64, reflect.String: String,
}

// inferFields describes each field by its first value that is not empty.
func inferFields(examples []Example) []Field {
	found := map[string]Field{}
	for _, example := range examples {
		for name, value := range example.Fields {
			if found[name].Type == 0 {
				found[name] = describe(name, reflect.ValueOf(value))
			}
		}
	}
	fields := make([]Field, 0, len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		fields = append(fields, found[name])
	}
	return fields
}

func describe(name string, value reflect.Value) Field {
	field := Field{Name: name}
	for value.Kind() == reflect.Slice {
		if field.Sequence {
			field.Shape = append(field.Shape, value.Len())
		}
		field.Sequence = true
		if value.Len() == 0 {
			field.Type = typeOfKind[value.Type().Elem().Kind()]
			return field
		}
		value = concrete(value.Index(0))
	}
	field.Type = typeOfKind[value.Kind()]
	return field
}

func concrete(value reflect.Value) reflect.Value {
	if value.Kind() == reflect.Interface {
		return value.Elem()
	}
	return value
}

// appendValue adds an example, and reports whether it fits the field.
func (p *packedColumn) appendValue(field *Field, example any) bool {
	value, shape, length := reflect.ValueOf(example), field.Shape, 1
	if field.Sequence {
		if length = 0; value.Kind() == reflect.Slice {
			length = value.Len()
		}
		shape = append([]int{length}, shape...)
	}
	p.begin(int32(length))
	if example == nil {
		p.markNull(WholeRow)
		for range length * field.StepSize() {
			p.appendZero(field.Type)
		}
		return true
	}
	return p.appendArray(field.Type, value, shape, 0)
}

// appendArray appends the values of an array that is number `position` among the example's arrays of its shape.
func (p *packedColumn) appendArray(dtype DType, value reflect.Value, shape []int, position int) bool {
	switch {
	case len(shape) > 0:
		if value.Kind() != reflect.Slice || value.Len() != shape[0] {
			return false
		}
		for i := range shape[0] {
			if !p.appendArray(dtype, concrete(value.Index(i)), shape[1:], position*shape[0]+i) {
				return false
			}
		}
	case !value.IsValid():
		p.markNull(position)
		p.appendZero(dtype)
	case typeOfKind[value.Kind()] != dtype:
		return false
	case dtype == String:
		p.text.AppendString(value.String())
	case dtype == Int64:
		p.data = binary.NativeEndian.AppendUint64(p.data, uint64(value.Int()))
	default:
		var err error
		p.data, err = binary.Append(p.data, binary.NativeEndian, value.Interface())
		return err == nil
	}
	return true
}

func (p *packedColumn) appendZero(dtype DType) {
	if dtype == String {
		p.text.Append(nil)
	}
	p.data = append(p.data, make([]byte, dtype.Size())...)
}
