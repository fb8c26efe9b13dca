package kernel

import "github.com/gopipe/gopipe/device"

// Linear computes Y = epilogue(X Wᵀ), with X (Rows, In) and W (Out, In) of Y's type.
type Linear struct {
	Y, X, W       device.Buffer
	Rows, In, Out int
	Epilogue
}

// Kernel names the kernel.
func (k Linear) Kernel() device.Kernel { return device.Kernel{Name: "linear", Type: k.Y.Type()} }

// LinearGrad is the gradient of Linear's product: it stores DY W in DX, unless DX is none,
// and adds DYᵀ X to DW, unless DW is none.
type LinearGrad struct {
	DX, DW, DY, X, W device.Buffer
	Rows, In, Out    int
	Accumulate       bool
}

// Kernel names the kernel.
func (k LinearGrad) Kernel() device.Kernel {
	return device.Kernel{Name: "linear_grad", Type: k.DY.Type()}
}
