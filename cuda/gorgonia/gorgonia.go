//go:build gorgonia

package gorgonia

import (
	"unsafe"

	"gorgonia.org/cu"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/device"
)

// Do runs code on a thread that has the GPU's context, under the rules of cuda.Stream.Native: what it
// queues on the stream takes its place in s, and its error fails s. It must destroy neither handle.
func Do(s *cuda.Stream, code func(cu.CUContext, cu.Stream) error) {
	s.Native(func(handles cuda.Handles) error {
		return code(wrap[cu.CUContext](handles.Context), wrap[cu.Stream](handles.Stream))
	})
}

// wrap makes one of cu's types from the C handle that is its only field; cu has no function for that.
func wrap[T cu.CUContext | cu.Stream](handle uintptr) T { return *(*T)(unsafe.Pointer(&handle)) }

// These stop compiling if cu's types gain a field.
var (
	_ [unsafe.Sizeof(uintptr(0))]byte = [unsafe.Sizeof(cu.CUContext{})]byte{}
	_ [unsafe.Sizeof(uintptr(0))]byte = [unsafe.Sizeof(cu.Stream{})]byte{}
)

// Pointer returns the address of a GPU buffer's first element, or 0 for none.
func Pointer(b device.Buffer) cu.DevicePtr { return cu.DevicePtr(b.Address()) }

// Buffer views n elements of memory that was allocated through cu, which remains its owner.
func Buffer(dtype device.DType, first cu.DevicePtr, n int) device.Buffer {
	return device.RemoteBuffer(dtype, uint64(first), n)
}
