package cpu

import (
	"math"

	"golang.org/x/sys/unix"
)

// hostMemory returns the bytes of memory and swap.
func hostMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt - cacheLine
	}
	return (int64(info.Totalram) + int64(info.Totalswap)) * int64(info.Unit)
}
