package memhint

import (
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
