package nvidia

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// library is a shared library with the functions that gopipe calls in it.
type library struct {
	title string
	// variable is the environment variable that names the file.
	variable string
	// install says how to get the library.
	install string
	// result is the C type that the functions return, unless they name another.
	result    string
	functions []*function

	path string
}

// function is a C function whose parameters are all integers or pointers, unless it is called by other means.
type function struct {
	name string
	// older names the same call in libraries that predate name.
	older      string
	result     string
	parameters []string
	address    uintptr
}

func (l *library) declare(name string, parameters ...string) *function {
	f := &function{name: name, result: l.result, parameters: parameters}
	l.functions = append(l.functions, f)
	return f
}

func (f *function) returningText() *function {
	f.result = "const char*"
	return f
}

func (f *function) formerly(name string) *function {
	f.older = name
	return f
}

// load opens the file that the library's variable names, or else the first of files that can be found.
func (l *library) load(files ...string) error {
	handle, err := l.open(files)
	if err != nil {
		return err
	}
	for _, f := range l.functions {
		if f.address, err = purego.Dlsym(handle, f.name); err != nil && f.older != "" {
			f.address, err = purego.Dlsym(handle, f.older)
		}
		if err != nil {
			return fmt.Errorf("%s lacks %s, so it is too old or not %s: %s, or set %s to its file",
				l.path, f.name, l.title, l.install, l.variable)
		}
	}
	return nil
}

func (l *library) open(files []string) (uintptr, error) {
	paths := searchPaths(files)
	chosen := os.Getenv(l.variable)
	if chosen != "" {
		paths = []string{chosen}
	}
	var cause error
	for _, path := range paths {
		handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
		if err == nil {
			l.path = path
			return handle, nil
		}
		// Why a file that exists does not load says more than that another is missing.
		if cause == nil || filepath.IsAbs(path) {
			cause = err
		}
	}
	reason, _, _ := strings.Cut(cause.Error(), "\n")
	if chosen != "" {
		return 0, fmt.Errorf("cannot load %s (%s): correct or unset %s", l.title, reason, l.variable)
	}
	return 0, fmt.Errorf("cannot load %s (%s): %s, or set %s to its file", l.title, reason, l.install, l.variable)
}

// searchPaths lists each file for the system's loader, and then wherever a toolkit or an active Python environment has it.
func searchPaths(files []string) []string {
	folders := []string{filepath.Join(cmp.Or(os.Getenv("CUDA_HOME"), "/usr/local/cuda"), "lib64")}
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		if root := os.Getenv(variable); root != "" {
			folders = append(folders, filepath.Join(root, "lib"), filepath.Join(root, "lib/python3*/site-packages/nvidia/*/lib"))
		}
	}
	var paths []string
	for _, file := range files {
		paths = append(paths, file)
		for _, folder := range folders {
			found, _ := filepath.Glob(filepath.Join(folder, file)) // A folder that is no valid pattern holds nothing.
			paths = append(paths, found...)
		}
	}
	return paths
}

// frame is memory on the heap for one call, so that frequent calls allocate nothing.
type frame struct {
	arguments [19]uintptr
	values    [MaxKernelArguments]uint64
	pointers  [MaxKernelArguments]uintptr
	scalars   [2]float32
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// call calls f with arguments that point to no Go memory, and returns its status.
func (f *function) call(arguments ...uintptr) int32 {
	memory := frames.Get().(*frame)
	defer frames.Put(memory)
	return int32(f.callIn(memory, arguments...))
}

// callIn calls f with arguments that may point into memory.
func (f *function) callIn(memory *frame, arguments ...uintptr) uintptr {
	if len(arguments) != len(f.parameters) {
		panic(fmt.Sprintf("nvidia: %s takes %d arguments, not %d", f.name, len(f.parameters), len(arguments)))
	}
	result, _, _ := purego.SyscallN(f.address, memory.arguments[:copy(memory.arguments[:], arguments)]...)
	return result
}

// callWithPointers calls f with arguments that may be written uintptr(unsafe.Pointer(p)).
//
//go:uintptrescapes
func (f *function) callWithPointers(arguments ...uintptr) int32 { return f.call(arguments...) }

// text calls a function that returns a C string.
func (f *function) text(argument uintptr) string {
	result := f.callIn(new(frame), argument)
	return goString(*(**byte)(unsafe.Pointer(&result)))
}

func goString(first *byte) string {
	if first == nil {
		return ""
	}
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(first), length)) != 0 {
		length++
	}
	return string(unsafe.Slice(first, length))
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }
