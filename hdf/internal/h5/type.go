package h5

// #include "shim.h"
import "C"

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/gopipe/gopipe/pipe"
)

// Encoding is how the bytes of one value are stored.
type Encoding uint8

// The encodings.
const (
	// Plain values are those of the pipe.DType, but for byte order and the padding of strings.
	Plain Encoding = iota
	// Half and Brain are the two 16-bit floats.
	Half
	Brain
	// Converted values have a form that only libhdf5 reads. It delivers them as Plain ones.
	Converted
)

// Type describes a dataset's elements, or one member of compound elements.
type Type struct {
	// Value is 0 if no field can hold the elements; Unsupported then says what they are.
	Value       pipe.DType
	Unsupported string
	Encoding    Encoding
	// Size is the bytes of one number, fixed-length string or byte of a variable-length string.
	Size int
	// Swapped values have the other byte order than this machine.
	Swapped bool
	// Variable elements are strings or lists of any length, kept in the file's heap.
	Variable    bool
	SpacePadded bool
	// NullPadded strings, such as NumPy's, may hold zero bytes before their end. The first zero ends any other.
	NullPadded bool
	// Shape lists the axes of an element that is an array.
	Shape []int
	// Labels names the values of an enumeration of 0, 1, 2 and so on.
	Labels []string
	// Member is the path to this part of a compound element.
	Member []string
}

// IsString reports whether the values are strings.
func (t *Type) IsString() bool { return t.Value == pipe.String }

// Unpad returns a fixed-length string without its padding.
func (t *Type) Unpad(text []byte) []byte {
	if t.NullPadded {
		return trimZeros(text)
	}
	if end := bytes.IndexByte(text, 0); end >= 0 {
		text = text[:end]
	}
	if t.SpacePadded {
		return bytes.TrimRight(text, " ")
	}
	return text
}

// trimZeros is bytes.TrimRight a word at a time, since every tag of an epoch passes through it.
func trimZeros(text []byte) []byte {
	end := len(text)
	for ; end >= 8; end -= 8 {
		if word := binary.LittleEndian.Uint64(text[end-8:]); word != 0 {
			return text[:end-bits.LeadingZeros64(word)/8]
		}
	}
	for end > 0 && text[end-1] == 0 {
		end--
	}
	return text[:end]
}

// types returns the one Type of stored, or one for each member of a compound.
func (s *Scope) types(stored C.hid_t, member []string) []Type {
	if C.H5Tget_class(stored) != C.H5T_COMPOUND {
		t := s.elementType(stored)
		t.Member = member
		return []Type{t}
	}
	var types []Type
	for i := range C.uint(max(C.H5Tget_nmembers(stored), 0)) {
		path := append(slices.Clone(member), memberName(stored, i))
		types = append(types, s.types(s.own(C.H5Tget_member_type(stored, i)), path)...)
	}
	return types
}

func memberName(stored C.hid_t, i C.uint) string {
	name := C.H5Tget_member_name(stored, i)
	defer C.H5free_memory(unsafe.Pointer(name))
	return C.GoString(name)
}

func (s *Scope) elementType(stored C.hid_t) Type {
	switch C.H5Tget_class(stored) {
	case C.H5T_INTEGER, C.H5T_BITFIELD:
		return integerType(stored)
	case C.H5T_FLOAT:
		return floatType(stored)
	case C.H5T_ENUM:
		return s.enumType(stored)
	case C.H5T_STRING:
		return s.stringType(stored)
	case C.H5T_ARRAY:
		t := s.elementType(s.own(C.H5Tget_super(stored)))
		if t.Variable || t.Shape != nil {
			return Type{Unsupported: "arrays of arrays or of variable-length values"}
		}
		var dims [C.H5S_MAX_RANK]C.hsize_t
		for _, n := range dims[:max(C.H5Tget_array_dims2(stored, &dims[0]), 0)] {
			t.Shape = append(t.Shape, int(n))
		}
		return t
	case C.H5T_VLEN:
		t := s.elementType(s.own(C.H5Tget_super(stored)))
		if t.Variable || t.Value == pipe.String || t.Shape != nil {
			return Type{Unsupported: "lists of strings or of lists"}
		}
		t.Variable = true
		return t
	case C.H5T_COMPOUND:
		return Type{Unsupported: "lists of compound values"}
	case C.H5T_REFERENCE:
		return Type{Unsupported: "object references"}
	default:
		return Type{Unsupported: "opaque values"}
	}
}

func (s *Scope) stringType(stored C.hid_t) Type {
	if C.H5Tis_variable_str(stored) > 0 {
		return Type{Value: pipe.String, Size: 1, Variable: true}
	}
	padding := C.H5Tget_strpad(stored)
	return Type{Value: pipe.String, Size: int(C.H5Tget_size(stored)), SpacePadded: padding == C.H5T_STR_SPACEPAD, NullPadded: padding == C.H5T_STR_NULLPAD}
}

// ordered completes the Type of a number whose bits may be used as they are, if it is whole and in
// one of the two common byte orders.
func ordered(stored C.hid_t, t Type) Type {
	order := C.H5Tget_order(stored)
	whole := int(C.H5Tget_size(stored)) == t.Size && int(C.H5Tget_precision(stored)) == 8*t.Size
	if !whole || order != C.H5T_ORDER_LE && order != C.H5T_ORDER_BE {
		return Type{Value: t.Value, Size: t.Value.Size(), Encoding: Converted}
	}
	littleEndianMachine := binary.NativeEndian.Uint16([]byte{1, 0}) == 1
	t.Swapped = t.Size > 1 && (order == C.H5T_ORDER_LE) != littleEndianMachine
	return t
}

func integerType(stored C.hid_t) Type {
	candidates := []pipe.DType{pipe.Uint8, pipe.Uint16, pipe.Uint32, pipe.Uint64}
	bitField := C.H5Tget_class(stored) == C.H5T_BITFIELD
	if !bitField && C.H5Tget_sign(stored) == C.H5T_SGN_2 {
		candidates = []pipe.DType{pipe.Int8, pipe.Int16, pipe.Int32, pipe.Int64}
	}
	for _, value := range candidates {
		if value.Size() >= int(C.H5Tget_size(stored)) {
			return ordered(stored, Type{Value: value, Size: value.Size()})
		}
	}
	return Type{Unsupported: "integers of more than 64 bits"}
}

func floatType(stored C.hid_t) Type {
	type form struct{ sign, exponentAt, exponent, mantissaAt, mantissa, bias C.size_t }
	var f form
	C.H5Tget_fields(stored, &f.sign, &f.exponentAt, &f.exponent, &f.mantissaAt, &f.mantissa)
	f.bias = C.H5Tget_ebias(stored)
	switch f {
	case form{15, 10, 5, 0, 10, 15}:
		return ordered(stored, Type{Value: pipe.Float32, Size: 2, Encoding: Half})
	case form{15, 7, 8, 0, 7, 127}:
		return ordered(stored, Type{Value: pipe.Float32, Size: 2, Encoding: Brain})
	case form{31, 23, 8, 0, 23, 127}:
		return ordered(stored, Type{Value: pipe.Float32, Size: 4})
	case form{63, 52, 11, 0, 52, 1023}:
		return ordered(stored, Type{Value: pipe.Float64, Size: 8})
	}
	if f.exponent <= 8 && f.mantissa <= 23 {
		return Type{Value: pipe.Float32, Size: 4, Encoding: Converted}
	}
	return Type{Value: pipe.Float64, Size: 8, Encoding: Converted}
}

func (s *Scope) enumType(stored C.hid_t) Type {
	base := s.own(C.H5Tget_super(stored))
	t := integerType(base)
	if t.Value == 0 {
		return t
	}
	labels := make([]string, max(C.H5Tget_nmembers(stored), 0))
	for i := range C.uint(len(labels)) {
		var value int64
		room := unsafe.Pointer(&value)
		C.H5Tget_member_value(stored, i, room)
		C.H5Tconvert(base, C.H5T_NATIVE_INT64_g, 1, room, nil, C.H5P_DEFAULT)
		if value < 0 || value >= int64(len(labels)) {
			return t
		}
		labels[value] = memberName(stored, i)
	}
	if t.Size == 1 && slices.Equal(labels, []string{"FALSE", "TRUE"}) {
		t.Value = pipe.Bool
	} else {
		t.Labels = labels
	}
	return t
}

// memoryType returns the type in which libhdf5 is to deliver the part t of stored: its bytes
// unchanged unless they must be Converted.
func (s *Scope) memoryType(stored C.hid_t, t *Type, member []string) C.hid_t {
	if len(member) > 0 {
		name := s.cString(member[0])
		index := C.H5Tget_member_index(stored, name)
		s.check(index)
		part := s.memoryType(s.own(C.H5Tget_member_type(stored, C.uint(index))), t, member[1:])
		compound := s.own(C.H5Tcreate(C.H5T_COMPOUND, C.H5Tget_size(part)))
		s.check(C.H5Tinsert(compound, name, 0, part))
		return compound
	}
	switch {
	case t.Encoding != Converted:
		return stored
	case t.Variable:
		return s.own(C.H5Tvlen_create(nativeType(t.Value)))
	case t.Shape != nil:
		return s.own(C.H5Tarray_create2(nativeType(t.Value), C.uint(len(t.Shape)), &hsizes(t.Shape)[0]))
	default:
		return nativeType(t.Value)
	}
}

func nativeType(value pipe.DType) C.hid_t {
	return [...]C.hid_t{
		pipe.Bool: C.H5T_NATIVE_INT8_g,
		pipe.Int8: C.H5T_NATIVE_INT8_g, pipe.Uint8: C.H5T_NATIVE_UINT8_g,
		pipe.Int16: C.H5T_NATIVE_INT16_g, pipe.Uint16: C.H5T_NATIVE_UINT16_g,
		pipe.Int32: C.H5T_NATIVE_INT32_g, pipe.Uint32: C.H5T_NATIVE_UINT32_g,
		pipe.Int64: C.H5T_NATIVE_INT64_g, pipe.Uint64: C.H5T_NATIVE_UINT64_g,
		pipe.Float32: C.H5T_NATIVE_FLOAT_g, pipe.Float64: C.H5T_NATIVE_DOUBLE_g,
	}[value]
}

func hsizes[T int | int64](values []T) []C.hsize_t {
	sizes := make([]C.hsize_t, len(values))
	for i, n := range values {
		sizes[i] = C.hsize_t(n)
	}
	return sizes
}
