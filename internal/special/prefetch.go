package special

import "github.com/gopipe/gopipe/device"

// Prefetch tells a device that has this kernel what it may bring into its caches. It changes no result, and
// Buffer may be gone by the time that it is fetched. Now and Due number layers, in the order in which they run.
type Prefetch struct {
	// Buffer, unless none, is for the layer Due.
	Buffer   device.Buffer
	Now, Due int
}

// Kernel names the kernel.
func (Prefetch) Kernel() device.Kernel { return device.Kernel{Name: "prefetch", Type: device.Uint8} }
