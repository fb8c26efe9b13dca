package arena

import (
	"math"

	"golang.org/x/sys/unix"
)

// Limit returns the bytes of the host's memory and swap.
func Limit() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt / 2
	}
	return min((int64(info.Totalram)+int64(info.Totalswap))*int64(info.Unit), math.MaxInt/2)
}

func reserve(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // Where the system declines, small pages serve.
	}
	return memory, err
}

// limitHugePages, discard and release can only fail to save memory.
func limitHugePages(memory []byte, size int) {
	_ = unix.Madvise(memory[:size], unix.MADV_HUGEPAGE)
	_ = unix.Madvise(memory[size:], unix.MADV_NOHUGEPAGE)
}

func discard(pages []byte) { _ = unix.Madvise(pages, unix.MADV_DONTNEED) }

func release(memory []byte) { _ = unix.Munmap(memory) }
