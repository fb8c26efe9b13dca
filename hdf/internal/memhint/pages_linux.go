package memhint

import (
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

func adviseHugePages[T any](table []T) {
	all := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(table))), len(table)*int(unsafe.Sizeof(*new(T))))
	if skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(all))) % hugePage); len(all)-skip >= hugePage {
		_ = unix.Madvise(all[skip:][:(len(all)-skip)/hugePage*hugePage], unix.MADV_HUGEPAGE) // A kernel may have none.
	}
}

// Forget drops the page table entries of a file's mapping on all cores. Unmapping it, or ending the
// process, would do that on one.
func Forget(mapping []byte) {
	const leastShare = 32 * hugePage
	share := max(len(mapping)/runtime.GOMAXPROCS(0)/hugePage*hugePage+hugePage, leastShare)
	if len(mapping) <= share {
		return
	}
	var dropping sync.WaitGroup
	for part := range slices.Chunk(mapping, share) {
		dropping.Go(func() { _ = unix.Madvise(part, unix.MADV_DONTNEED) }) // What stays goes with the mapping.
	}
	dropping.Wait()
}
