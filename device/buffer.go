package device

import (
	"fmt"
	"unsafe"
)

// DType is the type of a buffer's elements.
type DType uint8

// The element types.
const (
	Float32 DType = iota + 1
	BFloat16
	Float16
	Int32
	Int64
	Uint8
)

var dtypes = [...]struct {
	name string
	size int
}{{"invalid", 0}, {"float32", 4}, {"bfloat16", 2}, {"float16", 2}, {"int32", 4}, {"int64", 8}, {"uint8", 1}}

// String returns the type's name.
func (t DType) String() string { return dtypes[t].name }

// Size returns the bytes of one element.
func (t DType) Size() int { return dtypes[t].size }

// Buffer is a typed view of device memory, passed by value like a slice.
// Only a device and its Group look inside. The zero Buffer means "none" in kernel arguments.
type Buffer struct {
	host    unsafe.Pointer
	address uint64
	length  int
	// With a fifth field, the compiler would copy a Buffer through memory at every use.
	tags
}

type tags struct {
	dtype DType
	// class is the size class of the block behind a buffer from an accelerator's Pool.
	class uint8
}

// HostBuffer views values as a buffer for a device that computes in host memory.
func HostBuffer[T Element](dtype DType, values []T) Buffer {
	bytes := Bytes(values)
	return Buffer{host: unsafe.Pointer(unsafe.SliceData(bytes)), length: len(bytes) / dtype.Size(), tags: tags{dtype: dtype}}
}

// RemoteBuffer names n elements at an address in an accelerator's memory.
func RemoteBuffer(dtype DType, address uint64, n int) Buffer {
	return Buffer{address: address, length: n, tags: tags{dtype: dtype}}
}

// Type returns the type of the elements.
func (b Buffer) Type() DType { return b.dtype }

// Len returns the number of elements.
func (b Buffer) Len() int { return b.length }

// Size returns the number of bytes.
func (b Buffer) Size() int { return b.length * b.dtype.Size() }

// IsNone reports whether b is the zero Buffer.
func (b Buffer) IsNone() bool { return b.dtype == 0 }

// OnHost reports whether Values can reach b's elements.
func (b Buffer) OnHost() bool { return b.address == 0 }

// Address returns the accelerator's address of the first element, or 0 for host memory.
func (b Buffer) Address() uint64 { return b.address }

// Slice views the elements from up to but not including to.
func (b Buffer) Slice(from, to int) Buffer {
	if from < 0 || from > to || to > b.length {
		panic(fmt.Sprintf("device: slice [%d:%d] of a buffer of %d", from, to, b.length))
	}
	// An empty view keeps its base, since a pointer past an allocation's end misleads the collector.
	if skip := from * b.dtype.Size(); b.address != 0 {
		b.address += uint64(skip)
	} else if b.host != nil && from < b.length {
		b.host = unsafe.Add(b.host, skip)
	}
	b.length = to - from
	return b
}

// As views the same bytes as elements of another type.
func (b Buffer) As(dtype DType) Buffer {
	b.length, b.dtype = b.Size()/dtype.Size(), dtype
	return b
}

// Element is a Go type that can be copied to and from a buffer; uint16 holds 16-bit floats.
type Element interface {
	float32 | int32 | int64 | uint8 | uint16 | uint32
}

// Values returns the bytes of a host buffer as values of T, sharing its memory; nil for none.
func Values[T Element](b Buffer) []T {
	if !b.OnHost() {
		panic("device: the host cannot reach an accelerator's buffer; use Stream.Download")
	}
	if b.host == nil {
		return nil
	}
	return unsafe.Slice((*T)(b.host), b.Size()/int(unsafe.Sizeof(*new(T))))
}

// Bytes returns the memory of values, for Stream.Upload and Stream.Download.
func Bytes[T Element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}
