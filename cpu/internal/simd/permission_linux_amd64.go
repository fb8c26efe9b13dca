//go:build !noasm

package simd

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The requests of arch_prctl(2) about a thread's extended state, and the number of the tiles' part of it.
const (
	getSupportedState = 0x1021
	requestState      = 0x1023
	tileState         = 18
)

func systemHasTiles() bool {
	var supported uint64
	_, _, errno := unix.Syscall(unix.SYS_ARCH_PRCTL, getSupportedState, uintptr(unsafe.Pointer(&supported)), 0)
	return errno == 0 && supported>>tileState&1 == 1
}

// claimTiles lets every thread of the process use the matrix unit.
func claimTiles() error {
	if _, _, errno := unix.Syscall(unix.SYS_ARCH_PRCTL, requestState, tileState, 0); errno != 0 {
		return fmt.Errorf("the system refuses this process the matrix unit: %w", errno)
	}
	return nil
}
