// Package fence gives tests slices that show any access outside them.
package fence

import (
	"bytes"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const sentinel = 0xa5

// Copy returns a copy of values that lasts until the test ends. Touching memory after it faults,
// and writing before it fails the test.
func Copy[T any](t testing.TB, values []T) []T {
	t.Helper()
	size, page := len(values)*int(unsafe.Sizeof(*new(T))), os.Getpagesize()
	end := (size + 256 + page - 1) / page * page
	block, err := unix.Mmap(-1, 0, end+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		err = unix.Mprotect(block[end:], unix.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	before, intact := block[:end-size], bytes.Repeat([]byte{sentinel}, end-size)
	copy(before, intact)
	t.Cleanup(func() {
		if !bytes.Equal(before, intact) {
			t.Errorf("something wrote before a slice of %d elements", len(values))
		}
		if err := unix.Munmap(block); err != nil {
			t.Error(err)
		}
	})
	fenced := unsafe.Slice((*T)(unsafe.Pointer(&block[end-size])), len(values))
	copy(fenced, values)
	return fenced
}
