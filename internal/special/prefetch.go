package special

import "github.com/gopipe/gopipe/device"

// Prefetch tells a device that has this kernel what it may bring into its caches. It changes no result.
type Prefetch struct {
	// Now numbers the layer that is about to run. Needs adds to those of the launches before, and is valid only during this one.
	Now   int
	Needs []Need
}

// Need is memory that the layer Due will use. It may be gone by the time that it is fetched.
type Need struct {
	Buffer device.Buffer
	Due    int
	// Whole says that every thread reads all of it, and not just its share of the rows.
	Whole bool
}

// Kernel names the kernel.
func (Prefetch) Kernel() device.Kernel { return device.Kernel{Name: "prefetch", Type: device.Uint8} }
