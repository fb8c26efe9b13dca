package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"unsafe"
)

// OldestDriver is the CUDA version, as 1000*major + 10*minor, that the driver must support.
const OldestDriver = 12000

var (
	driver = &library{title: "the NVIDIA driver", variable: "GOPIPE_LIBCUDA", result: "CUresult",
		install: "install driver 525 or newer (a container needs --gpus)"}

	cuInit                    = driver.declare("cuInit", "unsigned")
	cuDriverGetVersion        = driver.declare("cuDriverGetVersion", "int*")
	cuGetErrorString          = driver.declare("cuGetErrorString", "CUresult", "const char**")
	cuDeviceGetCount          = driver.declare("cuDeviceGetCount", "int*")
	cuDeviceGet               = driver.declare("cuDeviceGet", "CUdevice*", "int")
	cuDeviceGetName           = driver.declare("cuDeviceGetName", "char*", "int", "CUdevice")
	cuDeviceGetUUID           = driver.declare("cuDeviceGetUuid_v2", "CUuuid*", "CUdevice")
	cuDeviceGetAttribute      = driver.declare("cuDeviceGetAttribute", "int*", "CUdevice_attribute", "CUdevice")
	cuDeviceTotalMem          = driver.declare("cuDeviceTotalMem_v2", "size_t*", "CUdevice")
	cuDevicePrimaryCtxRetain  = driver.declare("cuDevicePrimaryCtxRetain", "CUcontext*", "CUdevice")
	cuDevicePrimaryCtxRelease = driver.declare("cuDevicePrimaryCtxRelease_v2", "CUdevice")
	cuCtxPushCurrent          = driver.declare("cuCtxPushCurrent_v2", "CUcontext")
	cuCtxPopCurrent           = driver.declare("cuCtxPopCurrent_v2", "CUcontext*")
	cuCtxSynchronize          = driver.declare("cuCtxSynchronize")
)

// driverError is a failed call of the driver.
type driverError struct {
	call string
	code int32
}

func (e driverError) Error() string {
	var text *byte
	cuGetErrorString.callWithPointers(uintptr(e.code), uintptr(unsafe.Pointer(&text)))
	return fmt.Sprintf("%s: %s (CUDA error %d)", e.call, goString(text), e.code)
}

// run and runWithPointers are call and callWithPointers for the driver's functions.
func (f *function) run(arguments ...uintptr) error {
	if code := f.call(arguments...); code != 0 {
		return driverError{f.name, code}
	}
	return nil
}

//go:uintptrescapes
func (f *function) runWithPointers(arguments ...uintptr) error { return f.run(arguments...) }

func hasCode(err error, code int32) bool {
	failure, ok := errors.AsType[driverError](err)
	return ok && failure.code == code
}

// Library says which file was loaded and what version it has.
type Library struct {
	Path string
	// Version is 1000*major + 10*minor of CUDA for the driver and NVRTC, and 10000*major + 100*minor + patch for the others.
	Version int
}

// CUDAVersion writes a version such as 12090 as "12.9".
func CUDAVersion(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }

// LibraryVersion writes a version such as 22903 as "2.29.3".
func LibraryVersion(version int) string {
	return fmt.Sprintf("%d.%d.%d", version/10000, version/100%100, version%100)
}

// LoadDriver loads and starts the driver, once. Its error is one line with the cause and the fix.
var LoadDriver = sync.OnceValues(func() (Library, error) {
	if err := driver.load("libcuda.so.1"); err != nil {
		return Library{}, err
	}
	var version int32
	err := cuDriverGetVersion.runWithPointers(uintptr(unsafe.Pointer(&version)))
	if err == nil && version < OldestDriver {
		return Library{}, fmt.Errorf("the NVIDIA driver supports CUDA %s, but gopipe needs %s: install driver 525 or newer",
			CUDAVersion(int(version)), CUDAVersion(OldestDriver))
	}
	if err == nil {
		err = cuInit.run(0)
	}
	if hasCode(err, errNoDevice) {
		return Library{}, errNoGPU()
	} else if err != nil {
		return Library{}, fmt.Errorf("the NVIDIA driver does not start (%w): check that nvidia-smi works", err)
	}
	return Library{driver.path, int(version)}, nil
})

func errNoGPU() error {
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		return fmt.Errorf("CUDA_VISIBLE_DEVICES=%q leaves no GPU visible: correct or unset it", visible)
	}
	return errors.New("the NVIDIA driver finds no GPU: check that nvidia-smi lists one")
}

// cudaFiles names a library's files for the CUDA releases that a driver can run, newest first.
func cudaFiles(stem string, driverVersion int) []string {
	if driverVersion < 13000 {
		return []string{stem + ".so.12"}
	}
	return []string{stem + ".so.13", stem + ".so.12"}
}

// GPU describes one visible GPU.
type GPU struct {
	// Ordinal counts the visible GPUs from 0.
	Ordinal int
	Name    string
	UUID    [uuidSize]byte
	// Major and Minor are the compute capability.
	Major, Minor int32
	Memory       uint64
	handle       int32
}

// GPUs lists the visible GPUs; there is at least one.
func GPUs() ([]GPU, error) {
	var count int32
	if err := cuDeviceGetCount.runWithPointers(uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, errNoGPU()
	}
	gpus := make([]GPU, count)
	for i := range gpus {
		gpu := &gpus[i]
		if err := cuDeviceGet.runWithPointers(uintptr(unsafe.Pointer(&gpu.handle)), uintptr(i)); err != nil {
			return nil, err
		}
		var name [256]byte
		handle := uintptr(gpu.handle)
		if err := cmp.Or(
			cuDeviceGetName.runWithPointers(uintptr(unsafe.Pointer(&name)), uintptr(len(name)-1), handle),
			cuDeviceGetUUID.runWithPointers(uintptr(unsafe.Pointer(&gpu.UUID)), handle),
			cuDeviceGetAttribute.runWithPointers(uintptr(unsafe.Pointer(&gpu.Major)), attributeMajor, handle),
			cuDeviceGetAttribute.runWithPointers(uintptr(unsafe.Pointer(&gpu.Minor)), attributeMinor, handle),
			cuDeviceTotalMem.runWithPointers(uintptr(unsafe.Pointer(&gpu.Memory)), handle),
		); err != nil {
			return nil, err
		}
		gpu.Ordinal, gpu.Name = i, goString(&name[0])
	}
	return gpus, nil
}

// Context is a CUcontext.
type Context uintptr

// Retain returns the GPU's primary context, the one that cuBLAS, NCCL and the CUDA runtime use.
func (g GPU) Retain() (Context, error) {
	var context Context
	err := cuDevicePrimaryCtxRetain.runWithPointers(uintptr(unsafe.Pointer(&context)), uintptr(g.handle))
	return context, err
}

// Release undoes one Retain.
func (g GPU) Release() error { return cuDevicePrimaryCtxRelease.run(uintptr(g.handle)) }

// Enter ties the goroutine to its thread and makes c that thread's context. Unless it fails, Leave must follow.
func (c Context) Enter() error {
	runtime.LockOSThread()
	err := cuCtxPushCurrent.run(uintptr(c))
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// Leave gives the thread back the context that it had, so that other CUDA code in the program is undisturbed.
func (Context) Leave() {
	memory := frames.Get().(*frame)
	cuCtxPopCurrent.callIn(memory, uintptr(unsafe.Pointer(&memory.pointers)))
	frames.Put(memory)
	runtime.UnlockOSThread()
}

// Synchronize blocks until all work of the thread's context is done.
func Synchronize() error { return cuCtxSynchronize.run() }
