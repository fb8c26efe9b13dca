package cuda

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/cuda/internal/ptx"
	"github.com/gopipe/gopipe/internal/suggest"
)

// Module is a set of kernels. Nothing is compiled or loaded until one of them first runs, so a program
// may declare modules as package variables and still start where there is no GPU.
type Module struct {
	name    string
	text    func() (string, error)
	entries func() map[string][]ptx.Type
}

func newModule(name string, text func() (string, error)) *Module {
	m := &Module{name: name, text: sync.OnceValues(text)}
	m.entries = sync.OnceValue(func() map[string][]ptx.Type {
		text, _ := m.text() // load reports this error.
		return ptx.Entries(text)
	})
	return m
}

// PTX returns the module of PTX text, such as nvcc --ptx writes. Errors call it name.
func PTX(name, text string) *Module {
	return newModule(name, func() (string, error) { return text, nil })
}

// Source returns the module of CUDA C++ text whose kernels are extern "C". NVRTC compiles it, with
// options such as "-DWIDTH=4", for compute_80 unless they name an architecture. Errors call it name.
func Source(name, text string, options ...string) *Module {
	options = slices.Clone(options)
	if !slices.ContainsFunc(options, func(option string) bool {
		return strings.HasPrefix(option, "-arch") || strings.HasPrefix(option, "--gpu-architecture")
	}) {
		options = append(options, "--gpu-architecture=compute_80")
	}
	return newModule(name, func() (string, error) { return nvidia.Compile(name, text, options...) })
}

// Function is a kernel of a Module, for Stream.Run on any GPU.
type Function struct {
	module *Module
	name   string
}

// Function names one of the module's kernels. Call it once and keep the result.
func (m *Module) Function(name string) *Function { return &Function{m, name} }

// loadedKernel is a Function on one GPU.
type loadedKernel struct {
	handle     nvidia.Kernel
	parameters []ptx.Type
}

func (d *gpuDevice) load(f *Function) (loadedKernel, error) {
	text, err := f.module.text()
	if err != nil {
		return loadedKernel{}, err
	}
	entries := f.module.entries()
	parameters, found := entries[f.name]
	if !found {
		return loadedKernel{}, fmt.Errorf(`%s has no extern "C" kernel %q: %s`, f.module.name, f.name,
			suggest.Fix(f.name, slices.Sorted(maps.Keys(entries))))
	}
	kernel := loadedKernel{parameters: parameters}
	d.loading.Lock()
	defer d.loading.Unlock()
	if err := d.doBlocking(func() (err error) {
		module, loaded := d.modules[f.module]
		if !loaded {
			if module, err = nvidia.LoadModule(text); err != nil {
				return err
			}
			d.modules[f.module] = module
			d.atClose(module.Unload)
		}
		kernel.handle, err = module.Kernel(f.name)
		return err
	}); err != nil {
		return loadedKernel{}, fmt.Errorf("loading %s on GPU %d: %w", f.module.name, d.gpu.Ordinal, err)
	}
	return kernel, nil
}
