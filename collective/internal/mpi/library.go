// Package mpi runs collectives on Open MPI or MPICH, loaded at run time.
package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/gopipe/gopipe/collective/internal/launch"
)

// Library is a loaded libmpi.
type Library struct {
	Path string
	// Family is launch.OpenMPI or launch.MPICH, whose binary interface Intel's and Cray's MPI share.
	Family  string
	Version string

	functions
	handles
	// signals are Go's handlers from before the library ran any code.
	signals signalHandlers
	unload  func() error
}

type functions struct {
	initThread, finalize, commRank, commSize, setErrhandler, errorString, libraryVersion uintptr
	opCreate, allreduce, bcast, allgatherv, isend, irecv, testAll                        uintptr
}

type handles struct {
	world, errorsReturn, sum          uintptr
	byte, uint16, int32, int64, float uintptr
	requestBytes                      uintptr
	inPlace, ignoreStatus             uintptr
}

// mpichHandles are fixed by MPICH's binary interface.
var mpichHandles = handles{
	world: 0x44000000, errorsReturn: 0x54000001, sum: 0x58000003,
	byte: 0x4c00010d, uint16: 0x4c00023c, int32: 0x4c000439, int64: 0x4c00083a, float: 0x4c00040a,
	inPlace: ^uintptr(0), ignoreStatus: 1, requestBytes: 4,
}

// Find loads the library of a family: the one installed with this process's launcher, if any,
// or else the system's.
func Find(family string) (*Library, error) {
	names := []string{"libmpi.so.40"}
	if family == launch.MPICH {
		names = []string{"libmpi.so.12", "libmpich.so.12"}
	}
	var first error
	for _, path := range append(besideLauncher(names), names...) {
		library, err := Load(path)
		if err == nil {
			return library, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

// Load loads the library at a path, or of a name that the system's loader finds.
func Load(path string) (*Library, error) {
	l := &Library{Path: path, Family: launch.MPICH, handles: mpichHandles, signals: saveSignalHandlers()}
	defer l.signals.restore()
	lookup, unload, err := open(path)
	if l.unload = unload; err != nil {
		return nil, err
	}
	symbols := map[string]*uintptr{
		"MPI_Init_thread": &l.initThread, "MPI_Finalize": &l.finalize, "MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize,
		"MPI_Comm_set_errhandler": &l.setErrhandler, "MPI_Error_string": &l.errorString, "MPI_Get_library_version": &l.libraryVersion,
		"MPI_Op_create": &l.opCreate, "MPI_Allreduce": &l.allreduce, "MPI_Bcast": &l.bcast, "MPI_Allgatherv": &l.allgatherv,
		"MPI_Isend": &l.isend, "MPI_Irecv": &l.irecv, "MPI_Testall": &l.testAll,
	}
	if lookup("ompi_mpi_comm_world") != 0 {
		l.Family, l.handles = launch.OpenMPI, handles{inPlace: 1, requestBytes: unsafe.Sizeof(uintptr(0))}
		for name, handle := range map[string]*uintptr{
			"comm_world": &l.world, "errors_return": &l.errorsReturn, "op_sum": &l.sum,
			"byte": &l.byte, "uint16_t": &l.uint16, "int32_t": &l.int32, "int64_t": &l.int64, "float": &l.float,
		} {
			symbols["ompi_mpi_"+name] = handle
		}
	}
	for name, symbol := range symbols {
		if *symbol = lookup(name); *symbol == 0 {
			return nil, fmt.Errorf("%s has no %s: it must be Open MPI 4 or later, or MPICH", path, name)
		}
	}
	if strings.Contains(path, "libmpi_abi") {
		return nil, errors.New(path + " has the MPI 5 standard's handles: use the libmpi beside it")
	}
	text, length := make([]byte, mostText), new(int32)
	new(caller).call(l.libraryVersion, address(&text[0]), address(length))
	runtime.KeepAlive(length)
	version, _, _ := strings.Cut(firstLine(text), ",")
	l.Version = version
	return l, nil
}

// mostText is the larger of the two families' limits on a version or an error string.
const mostText = 8192

func firstLine(text []byte) string {
	if end := bytes.IndexAny(text, "\x00\n"); end >= 0 {
		text = text[:end]
	}
	return strings.Join(strings.Fields(string(text)), " ")
}

// caller calls C without allocating. One goroutine at a time may use it.
type caller struct{ args [8]uintptr }

func (c *caller) call(function uintptr, args ...uintptr) int32 {
	return callC(function, c.args[:copy(c.args[:], args)])
}

// escape is never true. It forces what address points at onto the heap, where it does not move.
var escape struct {
	never bool
	sink  any
}

// address is for C. The caller keeps the memory alive for as long as C uses it.
func address[T any](pointer *T) uintptr {
	if escape.never {
		escape.sink = pointer
	}
	return uintptr(unsafe.Pointer(pointer))
}
