//go:build !linux

package memhint

func adviseHugePages[T any]([]T) {}
