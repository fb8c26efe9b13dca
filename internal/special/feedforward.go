package special

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// FeedForwardUnit divides each width of a FeedForward.
const FeedForwardUnit = 64

// FeedForward is two Linear kernels, of which the First ends in a ReLU and perhaps dropout, and feeds the Second.
// It leaves out the products with that ReLU's zeros, and so also a NaN that meets only those.
// A row's bits do not depend on the other rows. A device that gains nothing by it has neither kernel.
type FeedForward struct {
	// First.Y keeps the hidden values for FeedForwardGrad, in the device's own layout, or is none. Second.X is not read.
	First, Second kernel.Linear
	// Packed says that each W comes from PackWeight, the second's with Sparse.
	Packed bool
}

// Kernel names the kernel.
func (k FeedForward) Kernel() device.Kernel {
	return device.Kernel{Name: "feed_forward", Type: k.Second.Y.Type()}
}

// FeedForwardGrad is Second, the gradient of the hidden ReLU, bias and dropout, and then First.
// Second.X is what FeedForward kept, and is overwritten; Second.DX and First.DY are not used. The two DW do not overlap.
type FeedForwardGrad struct {
	First, Second kernel.LinearGrad
	// DBias, unless none, is added to. Scale is that of the hidden dropout.
	DBias device.Buffer
	Scale float32
}

// Kernel names the kernel.
func (k FeedForwardGrad) Kernel() device.Kernel {
	return device.Kernel{Name: "feed_forward_grad", Type: k.Second.DY.Type()}
}
