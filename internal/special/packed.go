package special

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// PackWeight lays W (Out, In) out for PackedLinear, in a way that only the device knows.
// A device that gains nothing by it has neither kernel.
type PackWeight struct {
	// Packed has Len elements of W's type.
	Packed, W device.Buffer
	In, Out   int
	// Sparse lays it out as the second weight of a FeedForward instead.
	Sparse bool
}

// Len returns the room that any device needs.
func (k PackWeight) Len() int {
	const widestPanel, leastDepth = 64, 16
	return (k.Out + widestPanel - 1) / widestPanel * widestPanel * max(k.In, leastDepth)
}

// Kernel names the kernel.
func (k PackWeight) Kernel() device.Kernel {
	return device.Kernel{Name: "pack_weight", Type: k.W.Type()}
}

// PackedLinear is Linear for a W that PackWeight has filled. A row's bits do not depend on the other rows.
type PackedLinear kernel.Linear

// Kernel names the kernel.
func (k PackedLinear) Kernel() device.Kernel {
	return device.Kernel{Name: "packed_linear", Type: k.Y.Type()}
}
