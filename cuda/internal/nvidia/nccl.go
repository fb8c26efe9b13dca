package nvidia

import (
	"fmt"
	"runtime"
	"strings"
	"structs"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gopipe/gopipe/device"
)

var (
	nccl = &library{title: "NCCL", variable: "GOPIPE_LIBNCCL", result: "ncclResult_t",
		install: "run one rank, or install it (pip install nvidia-nccl-cu12 in an active environment)"}

	ncclGetVersion         = nccl.declare("ncclGetVersion", "int*")
	ncclGetErrorString     = nccl.declare("ncclGetErrorString", "ncclResult_t").returningText()
	ncclGetLastError       = nccl.declare("ncclGetLastError", "ncclComm_t").returningText()
	ncclGetUniqueID        = nccl.declare("ncclGetUniqueId", "ncclUniqueId*")
	ncclCommInitRankConfig = nccl.declare("ncclCommInitRankConfig", "ncclComm_t*", "int", "ncclUniqueId", "int", "ncclConfig_t*")
	ncclCommGetAsyncError  = nccl.declare("ncclCommGetAsyncError", "ncclComm_t", "ncclResult_t*")
	ncclCommFinalize       = nccl.declare("ncclCommFinalize", "ncclComm_t")
	ncclCommDestroy        = nccl.declare("ncclCommDestroy", "ncclComm_t")
	ncclCommAbort          = nccl.declare("ncclCommAbort", "ncclComm_t")
	ncclAllReduce          = nccl.declare("ncclAllReduce", "const void*", "void*", "size_t", "ncclDataType_t", "ncclRedOp_t", "ncclComm_t", "cudaStream_t")
	ncclBroadcast          = nccl.declare("ncclBroadcast", "const void*", "void*", "size_t", "ncclDataType_t", "int", "ncclComm_t", "cudaStream_t")
	ncclAllGather          = nccl.declare("ncclAllGather", "const void*", "void*", "size_t", "ncclDataType_t", "ncclComm_t", "cudaStream_t")
)

// LoadNCCL loads NCCL, once.
var LoadNCCL = sync.OnceValues(func() (Library, error) {
	if err := nccl.load("libnccl.so.2"); err != nil {
		return Library{}, err
	}
	var version int32
	if err := ncclResult(ncclGetVersion, ncclGetVersion.callWithPointers(uintptr(unsafe.Pointer(&version)))); err != nil {
		return Library{}, err
	}
	if version < ncclOldest {
		return Library{}, fmt.Errorf("%s is NCCL %s, but gopipe needs %s: install a newer one, or set %s to its file",
			nccl.path, LibraryVersion(int(version)), LibraryVersion(ncclOldest), nccl.variable)
	}
	return Library{nccl.path, int(version)}, nil
})

func ncclResult(f *function, code int32) error {
	if code == 0 || code == ncclInProgress {
		return nil
	}
	cause := ncclGetErrorString.text(uintptr(code))
	if detail := strings.Join(strings.Fields(ncclGetLastError.text(0)), " "); detail != "" {
		cause += ": " + detail
	}
	return fmt.Errorf("%s: %s", f.name, cause)
}

// CommID lets the ranks of one communicator find each other.
type CommID struct {
	_     structs.HostLayout
	Bytes [ncclIDSize]byte
}

// NewCommID is called by one rank.
func NewCommID() (CommID, error) {
	var id CommID
	err := ncclResult(ncclGetUniqueID, ncclGetUniqueID.callWithPointers(uintptr(unsafe.Pointer(&id))))
	return id, err
}

// ncclConfig is ncclConfig_t as of ncclOldest. Later versions append fields, and take those beyond size as unset.
type ncclConfig struct {
	_                                          structs.HostLayout
	size                                       uint64
	magic, version                             uint32
	blocking, cgaClusterSize, minCTAs, maxCTAs int32
	netName                                    uintptr
	splitShare, trafficClass                   int32
}

// Comm is a non-blocking communicator, the only kind that can be aborted safely. After NewComm, a collective
// or Finalize, the caller polls Ready before anything else but Abort. All calls come from one thread.
type Comm struct {
	// NCCL's own threads may read both after NewComm has returned.
	handle uintptr
	config ncclConfig
	status int32
	pinner runtime.Pinner
}

// NewComm starts joining a communicator with the GPU of the thread's context.
func NewComm(id CommID, rank, size int) (*Comm, error) {
	c := &Comm{config: ncclConfig{
		size: uint64(unsafe.Sizeof(ncclConfig{})), magic: ncclConfigMagic, version: ncclOldest, blocking: 0,
		cgaClusterSize: ncclUndefined, minCTAs: ncclUndefined, maxCTAs: ncclUndefined,
		splitShare: ncclUndefined, trafficClass: ncclUndefined,
	}}
	c.pinner.Pin(c)
	// The id passes by value, which each processor's calling convention does differently.
	var initRank func(comm *uintptr, size int32, id CommID, rank int32, config *ncclConfig) int32
	purego.RegisterFunc(&initRank, ncclCommInitRankConfig.address)
	if err := ncclResult(ncclCommInitRankConfig, initRank(&c.handle, int32(size), id, int32(rank), &c.config)); err != nil {
		c.Abort()
		return nil, err
	}
	return c, nil
}

// Ready reports whether the last call has been carried out on the host, or the communicator's failure.
func (c *Comm) Ready() (bool, error) {
	code := ncclCommGetAsyncError.call(c.handle, uintptr(unsafe.Pointer(&c.status)))
	if code == 0 {
		code = c.status
	}
	return code == 0, ncclResult(ncclCommGetAsyncError, code)
}

var ncclTypes = [...]uintptr{device.Float32: ncclFloat32, device.BFloat16: ncclBFloat16, device.Float16: ncclFloat16,
	device.Int32: ncclInt32, device.Int64: ncclInt64, device.Uint8: ncclUint8}

// AllReduce starts queuing a sum in place.
func (c *Comm) AllReduce(s Stream, buf device.Buffer) error {
	return ncclResult(ncclAllReduce, ncclAllReduce.call(uintptr(buf.Address()), uintptr(buf.Address()), uintptr(buf.Len()),
		ncclTypes[buf.Type()], ncclSum, c.handle, uintptr(s)))
}

// Broadcast starts queuing a broadcast in place.
func (c *Comm) Broadcast(s Stream, buf device.Buffer, root int) error {
	return ncclResult(ncclBroadcast, ncclBroadcast.call(uintptr(buf.Address()), uintptr(buf.Address()), uintptr(buf.Len()),
		ncclTypes[buf.Type()], uintptr(root), c.handle, uintptr(s)))
}

// AllGather starts queuing an all-gather.
func (c *Comm) AllGather(s Stream, dst, src device.Buffer) error {
	return ncclResult(ncclAllGather, ncclAllGather.call(uintptr(src.Address()), uintptr(dst.Address()), uintptr(src.Len()),
		ncclTypes[src.Type()], c.handle, uintptr(s)))
}

// Finalize starts flushing what peers still need from this rank.
func (c *Comm) Finalize() error { return ncclResult(ncclCommFinalize, ncclCommFinalize.call(c.handle)) }

// Destroy releases a finalized communicator.
func (c *Comm) Destroy() error {
	defer c.pinner.Unpin()
	return ncclResult(ncclCommDestroy, ncclCommDestroy.call(c.handle))
}

// Abort ends the collectives in flight, whose buffers are then undefined, and releases the communicator.
func (c *Comm) Abort() {
	defer c.pinner.Unpin()
	if c.handle != 0 {
		ncclCommAbort.call(c.handle) // Nothing more can be done if this fails.
	}
}
