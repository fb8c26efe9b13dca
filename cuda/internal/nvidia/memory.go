package nvidia

import "unsafe"

var (
	cuMemAlloc        = driver.declare("cuMemAlloc_v2", "CUdeviceptr*", "size_t")
	cuMemFree         = driver.declare("cuMemFree_v2", "CUdeviceptr")
	cuMemGetInfo      = driver.declare("cuMemGetInfo_v2", "size_t*", "size_t*")
	cuMemHostAlloc    = driver.declare("cuMemHostAlloc", "void**", "size_t", "unsigned")
	cuMemFreeHost     = driver.declare("cuMemFreeHost", "void*")
	cuMemcpyHtoDAsync = driver.declare("cuMemcpyHtoDAsync_v2", "CUdeviceptr", "const void*", "size_t", "CUstream")
	cuMemcpyDtoHAsync = driver.declare("cuMemcpyDtoHAsync_v2", "void*", "CUdeviceptr", "size_t", "CUstream")
	cuMemcpyDtoDAsync = driver.declare("cuMemcpyDtoDAsync_v2", "CUdeviceptr", "CUdeviceptr", "size_t", "CUstream")
	cuMemsetD8Async   = driver.declare("cuMemsetD8Async", "CUdeviceptr", "unsigned char", "size_t", "CUstream")
)

// IsOutOfMemory reports whether the driver or cuBLAS failed for lack of memory.
func IsOutOfMemory(err error) bool { return hasCode(err, errOutOfMemory) || isBLASOutOfMemory(err) }

// Alloc returns the address of at least one byte of device memory, aligned to 256 bytes.
func Alloc(bytes int) (uint64, error) {
	var address uint64
	err := cuMemAlloc.runWithPointers(uintptr(unsafe.Pointer(&address)), uintptr(max(bytes, 1)))
	return address, err
}

// Free releases memory from Alloc.
func Free(address uint64) error { return cuMemFree.run(uintptr(address)) }

// FreeMemory returns the bytes that no process has taken.
func FreeMemory() (uint64, error) {
	var free, total uint64
	err := cuMemGetInfo.runWithPointers(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free, err
}

// Pinned is page-locked host memory, the only kind that is copied without stopping the host.
type Pinned []byte

// AllocPinned returns bytes of it.
func AllocPinned(bytes int) (Pinned, error) {
	var first *byte
	if err := cuMemHostAlloc.runWithPointers(uintptr(unsafe.Pointer(&first)), uintptr(bytes), 0); err != nil {
		return nil, err
	}
	return unsafe.Slice(first, bytes), nil
}

// Free releases the memory.
func (p Pinned) Free() error { return cuMemFreeHost.run(p.address()) }

func (p Pinned) address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(p))) }

// Upload queues a copy of src to the device.
func (s Stream) Upload(dst uint64, src Pinned) error {
	return cuMemcpyHtoDAsync.run(uintptr(dst), src.address(), uintptr(len(src)), uintptr(s))
}

// Download queues a copy from the device that fills dst.
func (s Stream) Download(dst Pinned, src uint64) error {
	return cuMemcpyDtoHAsync.run(dst.address(), uintptr(src), uintptr(len(dst)), uintptr(s))
}

// Copy queues a copy within the device.
func (s Stream) Copy(dst, src uint64, bytes int) error {
	return cuMemcpyDtoDAsync.run(uintptr(dst), uintptr(src), uintptr(bytes), uintptr(s))
}

// Zero queues the clearing of device memory.
func (s Stream) Zero(dst uint64, bytes int) error {
	return cuMemsetD8Async.run(uintptr(dst), 0, uintptr(bytes), uintptr(s))
}
