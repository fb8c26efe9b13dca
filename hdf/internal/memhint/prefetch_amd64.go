//go:build !noasm

package memhint

// Prefetch starts loading the first and last byte of each extent of data.
//
//go:noescape
func Prefetch(data []byte, extents []Extent)
