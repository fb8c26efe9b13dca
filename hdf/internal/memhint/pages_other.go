//go:build !linux

package memhint

func adviseHugePages[T any]([]T) {}

// Forget does nothing on this system.
func Forget([]byte) {}
