package nvidia

import (
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// MaxKernelArguments is the most arguments that Launch passes.
const MaxKernelArguments = 64

var (
	cuModuleLoadDataEx  = driver.declare("cuModuleLoadDataEx", "CUmodule*", "const void*", "unsigned", "CUjit_option*", "void**")
	cuModuleUnload      = driver.declare("cuModuleUnload", "CUmodule")
	cuModuleGetFunction = driver.declare("cuModuleGetFunction", "CUfunction*", "CUmodule", "const char*")
	cuLaunchKernel      = driver.declare("cuLaunchKernel", "CUfunction", "unsigned", "unsigned", "unsigned",
		"unsigned", "unsigned", "unsigned", "unsigned", "CUstream", "void**", "void**")
)

// Module is a CUmodule.
type Module uintptr

// Kernel is a CUfunction.
type Kernel uintptr

// LoadModule has the driver compile PTX for the thread's GPU.
func LoadModule(ptx string) (Module, error) {
	log := make([]byte, 2048)
	var pinner runtime.Pinner
	pinner.Pin(&log[0])
	defer pinner.Unpin()
	options := [...]int32{jitErrorLog, jitErrorLogSize}
	values := [...]uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log) - 1)}
	var module Module
	err := cuModuleLoadDataEx.runWithPointers(uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(cString(ptx))),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if hasCode(err, errUnsupportedPTX) {
		return 0, fmt.Errorf("%w: the PTX is newer than the driver; update the driver, or compile with its CUDA version", err)
	}
	if complaint, _, _ := strings.Cut(goString(&log[0]), "\n"); err != nil && complaint != "" {
		return 0, fmt.Errorf("%w: %s", err, complaint)
	}
	return module, err
}

// Unload releases the module.
func (m Module) Unload() error { return cuModuleUnload.run(uintptr(m)) }

// Kernel finds an entry point and loads its code.
func (m Module) Kernel(name string) (Kernel, error) {
	var kernel Kernel
	err := cuModuleGetFunction.runWithPointers(uintptr(unsafe.Pointer(&kernel)), uintptr(m), uintptr(unsafe.Pointer(cString(name))))
	return kernel, err
}

// Launch queues a kernel. Each of its arguments is in the low bytes of one value.
func (s Stream) Launch(kernel Kernel, blocks, threads [3]int, sharedBytes int, arguments []uint64) error {
	memory := frames.Get().(*frame)
	defer frames.Put(memory)
	for i, value := range arguments {
		memory.values[i] = value
		memory.pointers[i] = uintptr(unsafe.Pointer(&memory.values[i]))
	}
	return cuLaunchKernel.run(uintptr(kernel), uintptr(blocks[0]), uintptr(blocks[1]), uintptr(blocks[2]),
		uintptr(threads[0]), uintptr(threads[1]), uintptr(threads[2]), uintptr(sharedBytes), uintptr(s),
		uintptr(unsafe.Pointer(&memory.pointers)), 0)
}
