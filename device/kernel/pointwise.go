package kernel

import "github.com/gopipe/gopipe/device"

// Activation is a function of one element.
type Activation uint8

// The activations.
const (
	Identity Activation = iota
	ReLU
	// GELU is the exact form, x * Φ(x).
	GELU
	SiLU
	Tanh
	Sigmoid
)

// Epilogue maps each element x of a matrix to dropout(activation(x + Bias[column])) + Residual.
// Each part may be absent.
type Epilogue struct {
	Bias       device.Buffer
	Activation Activation
	Dropout    Dropout
	Residual   device.Buffer
}

// Pointwise computes Y = epilogue(X). Y may be X or the Residual.
type Pointwise struct {
	Y, X       device.Buffer
	Rows, Cols int
	Epilogue
}

// Kernel names the kernel.
func (k Pointwise) Kernel() device.Kernel { return device.Kernel{Name: "pointwise", Type: k.Y.Type()} }

// PointwiseGrad is the gradient of an Epilogue: with g = dropout(DY) * activation'(At), it stores
// g in DX and adds g's column sums to DBias. Either may be none. DX may be DY.
type PointwiseGrad struct {
	DX, DBias, DY device.Buffer
	// At is the activation's input; none for Identity. For ReLU, whose slope is 1 where At > 0,
	// the output of the activation or of its dropout serves as well.
	At         device.Buffer
	Rows, Cols int
	Activation Activation
	Dropout    Dropout
	Accumulate bool
}

// Kernel names the kernel.
func (k PointwiseGrad) Kernel() device.Kernel {
	return device.Kernel{Name: "pointwise_grad", Type: k.DY.Type()}
}
