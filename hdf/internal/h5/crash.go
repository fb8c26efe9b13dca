package h5

// #include "shim.h"
import "C"

import (
	"sync"
	"unsafe"
)

var catchFaults sync.Once

// OnCrash has the process print message and exit with 1, should libhdf5 fault during this scope.
func (s *Scope) OnCrash(message string) {
	catchFaults.Do(func() { C.gp_catch_faults() })
	C.gp_blame((*C.char)(unsafe.Pointer(unsafe.StringData(message))), C.size_t(len(message)))
}
