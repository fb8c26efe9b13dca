package h5

// #include "shim.h"
import "C"

import (
	"fmt"
	"slices"
	"unsafe"

	"gonum.org/v1/hdf5"
)

// OpenDataset opens a dataset.
func (s *Scope) OpenDataset(parent ID, path string) ID {
	return ID(s.own(C.H5Dopen2(C.hid_t(parent), s.cString(path), C.H5P_DEFAULT)))
}

func (s *Scope) propertyList(class hdf5.PropType) C.hid_t {
	list, err := hdf5.NewPropList(class)
	if !s.checkGonum(err) {
		return -1
	}
	return s.own(C.hid_t(list.ID()))
}

func (s *Scope) space(dims []int64, growing bool) C.hid_t {
	sizes := make([]uint, len(dims))
	for i, n := range dims {
		sizes[i] = uint(n)
	}
	limits := slices.Clone(sizes)
	if growing {
		limits[0] = ^uint(0)
	}
	space, err := hdf5.CreateSimpleDataspace(sizes, limits)
	if !s.checkGonum(err) {
		return -1
	}
	return s.own(C.hid_t(space.ID()))
}

// selectRows returns the spaces of n rows in memory and in the dataset, and the elements in them.
func (s *Scope) selectRows(dataset ID, first, n int64) (memory, file C.hid_t, elements int) {
	file = s.own(C.H5Dget_space(C.hid_t(dataset)))
	dims := s.dims(file)
	if len(dims) == 0 {
		return file, file, 1
	}
	origin := make([]C.hsize_t, len(dims))
	origin[0], dims[0] = C.hsize_t(first), n
	s.check(C.H5Sselect_hyperslab(file, C.H5S_SELECT_SET, &origin[0], nil, &hsizes(dims)[0], nil))
	memory = s.space(dims, false)
	return memory, file, int(C.H5Sget_simple_extent_npoints(memory))
}

// fits guards every transfer, since libhdf5 cannot know the size of a buffer.
func (s *Scope) fits(memoryType C.hid_t, elements, size int) bool {
	if want := elements * int(C.H5Tget_size(memoryType)); want != size {
		s.Fail(fmt.Errorf("its rows take %d bytes where %d were expected: the file is corrupt or has changed", want, size))
	}
	return !s.Failed() && size > 0
}

// ReadRows fills dst with the values t of n rows, encoded as t says.
func (s *Scope) ReadRows(dataset ID, t *Type, first, n int64, dst []byte) {
	memoryType := s.memoryType(s.own(C.H5Dget_type(C.hid_t(dataset))), t, t.Member)
	memory, file, elements := s.selectRows(dataset, first, n)
	if s.fits(memoryType, elements, len(dst)) {
		clear(dst) // Unwritten rows without a fill value are left untouched.
		s.check(C.H5Dread(C.hid_t(dataset), memoryType, memory, file, C.H5P_DEFAULT, unsafe.Pointer(&dst[0])))
	}
}

// ReadVariable passes each Variable element of n rows to use, which must copy what it keeps.
func (s *Scope) ReadVariable(dataset ID, t *Type, first, n int64, use func([]byte)) {
	memoryType := s.memoryType(s.own(C.H5Dget_type(C.hid_t(dataset))), t, t.Member)
	memory, file, elements := s.selectRows(dataset, first, n)
	size := int(C.sizeof_hvl_t)
	if t.IsString() {
		size = int(unsafe.Sizeof(uintptr(0)))
	}
	if !s.fits(memoryType, elements, elements*size) {
		return
	}
	values := C.calloc(C.size_t(elements), C.size_t(size))
	defer C.free(values)
	if !s.check(C.H5Dread(C.hid_t(dataset), memoryType, memory, file, C.H5P_DEFAULT, values)) {
		return
	}
	defer C.gp_reclaim(memoryType, memory, values)
	if !t.IsString() {
		for _, list := range unsafe.Slice((*C.hvl_t)(values), elements) {
			use(unsafe.Slice((*byte)(list.p), int(list.len)*t.Size))
		}
		return
	}
	for _, text := range unsafe.Slice((**C.char)(values), elements) {
		if text == nil {
			use(nil)
		} else {
			use(unsafe.Slice((*byte)(unsafe.Pointer(text)), C.strlen(text)))
		}
	}
}

// ReadChunk appends the chunk at origin as it is stored, if it takes at most limit bytes.
// Bit i of skipped is set if filter i was not applied to it. A chunk that is not found fails no
// scope, because libhdf5 does not tell one that was never written from one that is lost.
func (s *Scope) ReadChunk(dst []byte, dataset ID, origin []int64, limit int64) (_ []byte, skipped uint32, found bool) {
	at := (*C.hsize_t)(unsafe.Pointer(&origin[0]))
	var size C.hsize_t
	if C.H5Dget_chunk_storage_size(C.hid_t(dataset), at, &size) < 0 || size == 0 || size > C.hsize_t(max(limit, 0)) {
		return dst, 0, false
	}
	grown := slices.Grow(dst, int(size))[:len(dst)+int(size)]
	if C.gp_read_chunk(C.hid_t(dataset), at, (*C.uint32_t)(&skipped), unsafe.Pointer(&grown[len(dst)]), C.size_t(size)) < 0 {
		return dst, 0, false
	}
	return grown, skipped, true
}
