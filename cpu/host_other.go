//go:build !linux

package cpu

import "math"

// hostMemory returns a bound on the bytes that Go can allocate.
func hostMemory() int64 { return min(1<<46, math.MaxInt-cacheLine) }
