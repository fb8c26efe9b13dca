package h5

// #include "shim.h"
import "C"

import (
	"unsafe"

	"github.com/gopipe/gopipe/hdf/internal/filter"
)

// decodersRegistered is guarded by the library's lock.
var decodersRegistered bool

// registerDecoders lends libhdf5 the Go decoders that it lacks, for the datasets that only it
// can read, such as virtual and compound ones.
func registerDecoders(s *Scope) {
	if decodersRegistered {
		return
	}
	decodersRegistered = true
	for _, id := range []filter.ID{filter.LZF, filter.Zstd} {
		if !s.HasFilter(id) {
			// The library keeps the name for good.
			s.check(C.gp_register_decoder(C.int(id), C.CString(id.String())))
		}
	}
}

//export gopipeDecode
func gopipeDecode(id C.int, chunk unsafe.Pointer, size C.size_t, decodedSize *C.size_t) unsafe.Pointer {
	decoded, err := filter.Decompress(filter.ID(id), unsafe.Slice((*byte)(chunk), size))
	if err != nil || len(decoded) == 0 {
		return nil
	}
	result := C.H5allocate_memory(C.size_t(len(decoded)), false)
	if result != nil {
		*decodedSize = C.size_t(copy(unsafe.Slice((*byte)(result), len(decoded)), decoded))
	}
	return result
}
