package steps

import (
	"os"
	"regexp"
	"runtime"
	"syscall"
)

// hostCores returns the cores of the whole host, of which this process may be bound to a few.
func hostCores() int {
	stat, _ := os.ReadFile("/proc/stat")
	return max(len(regexp.MustCompile(`(?m)^cpu\d`).FindAll(stat, -1)), runtime.NumCPU())
}

// peakHostMemory returns the most bytes that this process has had in memory.
func peakHostMemory() int64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss * 1024
}
