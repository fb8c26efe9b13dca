package cuda

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/gopipe/gopipe/device"
)

// registry is replaced on every change, so that a launch takes no lock.
var registry struct {
	sync.Mutex
	kernels atomic.Pointer[map[device.Kernel]any]
}

// Register gives every GPU the kernel k, for arguments whose Kernel method returns k. Launch queues the
// work, with Stream.Run, Stream.Native or other kernels, and must not wait for it. Ranks call it
// concurrently. Register panics if k is taken.
func Register[A device.Args](k device.Kernel, launch func(*Stream, A)) {
	registry.Lock()
	defer registry.Unlock()
	if lookup(k) != nil {
		panic(fmt.Sprintf("cuda: kernel %v is registered twice: give one of them another name", k))
	}
	kernels := map[device.Kernel]any{k: func(stream device.Stream, args A) { launch(stream.(*Stream), args) }}
	if old := registry.kernels.Load(); old != nil {
		maps.Copy(kernels, *old)
	}
	registry.kernels.Store(&kernels)
}

func lookup(k device.Kernel) any {
	if kernels := registry.kernels.Load(); kernels != nil {
		return (*kernels)[k]
	}
	return nil
}
