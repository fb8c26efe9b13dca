//go:build !linux

package mpi

import (
	"errors"
	"time"
)

func open(string) (func(string) uintptr, func() error, error) {
	return nil, nil, errors.New("MPI is supported only on Linux")
}

// Without a library, nothing reaches the rest.

func callC(uintptr, []uintptr) int32 { panic("mpi: no library") }

func newCallback(any) uintptr { panic("mpi: no library") }

func nap(d time.Duration) { time.Sleep(d) }

type signalHandlers struct{}

func saveSignalHandlers() signalHandlers { return signalHandlers{} }

func (*signalHandlers) restore() {}

func besideLauncher([]string) []string { return nil }

// LauncherProcessors returns 0, for unknown.
func LauncherProcessors() int { return 0 }
