//go:build !amd64 || noasm

package memhint

import "runtime"

// Prefetch loads the first and last byte of each extent of data, in a loop whose misses overlap.
func Prefetch(data []byte, extents []Extent) {
	var sum byte
	for _, e := range extents {
		if e.Start < e.End {
			sum += data[e.Start] + data[e.End-1]
		}
	}
	runtime.KeepAlive(sum)
}
