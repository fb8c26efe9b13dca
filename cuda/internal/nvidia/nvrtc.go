package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

var (
	nvrtc = &library{title: "NVRTC", variable: "GOPIPE_LIBNVRTC", result: "nvrtcResult",
		install: "install it (pip install nvidia-cuda-nvrtc-cu12 in an active environment)"}

	nvrtcVersion           = nvrtc.declare("nvrtcVersion", "int*", "int*")
	nvrtcGetErrorString    = nvrtc.declare("nvrtcGetErrorString", "nvrtcResult").returningText()
	nvrtcCreateProgram     = nvrtc.declare("nvrtcCreateProgram", "nvrtcProgram*", "const char*", "const char*", "int", "const char* const*", "const char* const*")
	nvrtcDestroyProgram    = nvrtc.declare("nvrtcDestroyProgram", "nvrtcProgram*")
	nvrtcCompileProgram    = nvrtc.declare("nvrtcCompileProgram", "nvrtcProgram", "int", "const char* const*")
	nvrtcGetProgramLogSize = nvrtc.declare("nvrtcGetProgramLogSize", "nvrtcProgram", "size_t*")
	nvrtcGetProgramLog     = nvrtc.declare("nvrtcGetProgramLog", "nvrtcProgram", "char*")
	nvrtcGetPTXSize        = nvrtc.declare("nvrtcGetPTXSize", "nvrtcProgram", "size_t*")
	nvrtcGetPTX            = nvrtc.declare("nvrtcGetPTX", "nvrtcProgram", "char*")
)

// LoadNVRTC loads the compiler, once. It works without a driver.
var LoadNVRTC = sync.OnceValues(func() (Library, error) {
	loaded, _ := LoadDriver()
	if err := nvrtc.load(cudaFiles("libnvrtc", loaded.Version)...); err != nil {
		return Library{}, err
	}
	var major, minor int32
	err := nvrtcResult(nvrtcVersion.callWithPointers(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor))))
	if filepath.IsAbs(nvrtc.path) {
		// NVRTC asks the loader for its other half, which is not on the loader's path either. If this fails, it says so itself.
		builtins := filepath.Join(filepath.Dir(nvrtc.path), fmt.Sprintf("libnvrtc-builtins.so.%d.%d", major, minor))
		_, _ = purego.Dlopen(builtins, purego.RTLD_NOW|purego.RTLD_LOCAL)
	}
	return Library{nvrtc.path, int(1000*major + 10*minor)}, err
})

func nvrtcResult(code int32) error {
	if code != 0 {
		return errors.New(nvrtcGetErrorString.text(uintptr(code)))
	}
	return nil
}

// Compile turns CUDA C++ into PTX. Its error holds the compiler's messages, which call the source name.
func Compile(name, source string, options ...string) (string, error) {
	if _, err := LoadNVRTC(); err != nil {
		return "", err
	}
	var program uintptr
	if err := nvrtcResult(nvrtcCreateProgram.callWithPointers(uintptr(unsafe.Pointer(&program)),
		uintptr(unsafe.Pointer(cString(source))), uintptr(unsafe.Pointer(cString(name))), 0, 0, 0)); err != nil {
		return "", fmt.Errorf("compiling %s: %w", name, err)
	}
	defer func() { nvrtcDestroyProgram.callWithPointers(uintptr(unsafe.Pointer(&program))) }()

	var pinner runtime.Pinner
	defer pinner.Unpin()
	list := make([]*byte, len(options)+1)
	for i, option := range options {
		list[i] = cString(option)
		pinner.Pin(list[i])
	}
	if err := nvrtcResult(nvrtcCompileProgram.callWithPointers(program, uintptr(len(options)), uintptr(unsafe.Pointer(&list[0])))); err != nil {
		log, _ := programText(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog) // Without a log the status must do.
		return "", fmt.Errorf("compiling %s: %s", name, cmp.Or(strings.TrimSpace(log), err.Error()))
	}
	return programText(program, nvrtcGetPTXSize, nvrtcGetPTX)
}

func programText(program uintptr, getSize, get *function) (string, error) {
	var size uint64
	if err := nvrtcResult(getSize.callWithPointers(program, uintptr(unsafe.Pointer(&size)))); err != nil {
		return "", err
	}
	text := make([]byte, size+1)
	err := nvrtcResult(get.callWithPointers(program, uintptr(unsafe.Pointer(&text[0]))))
	return goString(&text[0]), err
}
