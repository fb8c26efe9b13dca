//go:build !amd64 || noasm

package simd

// Supported returns the sets that this processor and build can run, the fastest last.
func Supported() []*Set { return []*Set{Plain} }
