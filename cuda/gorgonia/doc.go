// Package gorgonia lets code written on gorgonia.org/cu work on gopipe's context, streams and buffers.
//
// It is built only with -tags gorgonia, since gorgonia.org/cu needs cgo, links the NVIDIA driver, and ends
// the process at start where there is no GPU. CGO_CFLAGS and CGO_LDFLAGS must lead to a toolkit's cuda.h and
// libcuda.so. For CUDA 13, put this package's folder compat first on the include path.
package gorgonia
