package nvidia

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/gopipe/gopipe/device"
)

var (
	cublas = &library{title: "cuBLAS", variable: "GOPIPE_LIBCUBLAS", result: "cublasStatus_t",
		install: "install it (pip install nvidia-cublas-cu12 in an active environment)"}

	cublasCreate          = cublas.declare("cublasCreate_v2", "cublasHandle_t*")
	cublasDestroy         = cublas.declare("cublasDestroy_v2", "cublasHandle_t")
	cublasSetStream       = cublas.declare("cublasSetStream_v2", "cublasHandle_t", "cudaStream_t")
	cublasSetWorkspace    = cublas.declare("cublasSetWorkspace_v2", "cublasHandle_t", "void*", "size_t")
	cublasSetMathMode     = cublas.declare("cublasSetMathMode", "cublasHandle_t", "cublasMath_t")
	cublasGetProperty     = cublas.declare("cublasGetProperty", "libraryPropertyType", "int*")
	cublasGetStatusString = cublas.declare("cublasGetStatusString", "cublasStatus_t").returningText()
	cublasGemmEx          = cublas.declare("cublasGemmEx", "cublasHandle_t", "cublasOperation_t", "cublasOperation_t",
		"int", "int", "int", "const void*", "const void*", "cudaDataType", "int", "const void*", "cudaDataType", "int",
		"const void*", "void*", "cudaDataType", "int", "cublasComputeType_t", "cublasGemmAlgo_t")
)

// LoadBLAS loads the driver and cuBLAS, once.
var LoadBLAS = sync.OnceValues(func() (Library, error) {
	loaded, err := LoadDriver()
	if err != nil {
		return Library{}, err
	}
	return loadBLAS(loaded.Version)
})

func loadBLAS(driverVersion int) (Library, error) {
	if err := cublas.load(cudaFiles("libcublas", driverVersion)...); err != nil {
		return Library{}, err
	}
	loaded := Library{Path: cublas.path}
	for _, property := range []uintptr{blasMajor, blasMinor, blasPatch} {
		var part int32
		if err := blasResult(cublasGetProperty, cublasGetProperty.callWithPointers(property, uintptr(unsafe.Pointer(&part)))); err != nil {
			return Library{}, err
		}
		loaded.Version = 100*loaded.Version + int(part)
	}
	return loaded, nil
}

type blasError struct {
	call string
	code int32
}

func (e blasError) Error() string {
	return fmt.Sprintf("%s: %s (cuBLAS status %d)", e.call, cublasGetStatusString.text(uintptr(e.code)), e.code)
}

func blasResult(f *function, code int32) error {
	if code != 0 {
		return blasError{f.name, code}
	}
	return nil
}

func isBLASOutOfMemory(err error) bool {
	failure, ok := errors.AsType[blasError](err)
	return ok && failure.code == blasAllocFailed
}

// BLAS is a cuBLAS handle.
type BLAS uintptr

// NewBLAS returns a handle that works on stream. With a workspace of its own it allocates nothing and repeats its bits.
func NewBLAS(stream Stream, workspace device.Buffer) (BLAS, error) {
	var b BLAS
	if err := blasResult(cublasCreate, cublasCreate.callWithPointers(uintptr(unsafe.Pointer(&b)))); err != nil {
		return 0, err
	}
	// Setting the stream forgets the workspace, so it comes first.
	if err := cmp.Or(
		blasResult(cublasSetStream, cublasSetStream.call(uintptr(b), uintptr(stream))),
		blasResult(cublasSetWorkspace, cublasSetWorkspace.call(uintptr(b), uintptr(workspace.Address()), uintptr(workspace.Size()))),
		blasResult(cublasSetMathMode, cublasSetMathMode.call(uintptr(b), blasFullPrecisionSums)),
	); err != nil {
		return 0, errors.Join(err, b.Destroy())
	}
	return b, nil
}

// Destroy releases the handle.
func (b BLAS) Destroy() error { return blasResult(cublasDestroy, cublasDestroy.call(uintptr(b))) }

// Matrix is dense and row-major. Transposed says that a product uses its transpose.
type Matrix struct {
	Data       device.Buffer
	Rows, Cols int
	Transposed bool
}

// T returns the transpose.
func (m Matrix) T() Matrix {
	m.Transposed = !m.Transposed
	return m
}

// Width returns the number of columns as a product sees them.
func (m Matrix) Width() int {
	if m.Transposed {
		return m.Rows
	}
	return m.Cols
}

func (m Matrix) operation() uintptr {
	if m.Transposed {
		return blasTransposed
	}
	return blasPlain
}

var blasTypes = [...]uintptr{device.Float32: blasFloat32, device.BFloat16: blasBFloat16, device.Float16: blasFloat16}

// Multiply queues c = left right, or c += left right, summing in float32. No dimension is 0,
// and c has the type of the other two or float32.
func (b BLAS) Multiply(c, left, right Matrix, accumulate, tf32 bool) error {
	memory := frames.Get().(*frame)
	defer frames.Put(memory)
	alpha, beta := &memory.scalars[0], &memory.scalars[1]
	*alpha, *beta = 1, 0
	if accumulate {
		*beta = 1
	}
	compute, algorithm := uintptr(blasCompute32), blasDefaultAlgorithm
	if tf32 && left.Data.Type() == device.Float32 {
		compute = blasComputeTF32
	}
	// cuBLAS is column-major and so sees every matrix transposed: cᵀ = rightᵀ leftᵀ.
	return blasResult(cublasGemmEx, cublasGemmEx.call(uintptr(b), right.operation(), left.operation(),
		uintptr(c.Cols), uintptr(c.Rows), uintptr(left.Width()), uintptr(unsafe.Pointer(alpha)),
		uintptr(right.Data.Address()), blasTypes[right.Data.Type()], uintptr(right.Cols),
		uintptr(left.Data.Address()), blasTypes[left.Data.Type()], uintptr(left.Cols), uintptr(unsafe.Pointer(beta)),
		uintptr(c.Data.Address()), blasTypes[c.Data.Type()], uintptr(c.Cols), compute, uintptr(algorithm)))
}
