package cuda

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/kerneltable"
)

var registry = kerneltable.Table{Driver: "cuda"}

// Register gives every GPU the kernel k, for arguments whose Kernel method returns k. Launch queues the
// work, with Stream.Run, Stream.Native or other kernels, and must not wait for it. Ranks call it
// concurrently. Register panics if k is taken.
func Register[A device.Args](k device.Kernel, launch func(*Stream, A)) {
	registry.Add(k, func(stream device.Stream, args A) { launch(stream.(*Stream), args) })
}
