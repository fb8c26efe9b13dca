package kernel

import "github.com/gopipe/gopipe/device"

// Attention computes softmax(Q Kᵀ / sqrt(HeadDim)) V for each sequence and head, in memory linear
// in the lengths. Head h has columns h*HeadDim up to (h+1)*HeadDim. A query with no key gives zeros.
type Attention struct {
	// Y is (Queries.Rows, Heads*HeadDim).
	Y device.Buffer
	// LogSum receives (Queries.Rows, Heads): the log of each softmax's denominator, for the gradient.
	LogSum  device.Buffer
	Q, K, V Strided
	// Sequence i of Queries attends to sequence i of Keys.
	Queries, Keys  Layout
	Heads, HeadDim int
	// Causal lets the i-th of q queries see only the first i+1 + (k-q) of k keys; k is at least q.
	Causal bool
}

// Kernel names the kernel.
func (k Attention) Kernel() device.Kernel { return device.Kernel{Name: "attention", Type: k.Y.Type()} }

// AttentionGrad is the gradient of an Attention that has run. It overwrites every row of DQ, DK and DV.
type AttentionGrad struct {
	DQ, DK, DV Strided
	DY         device.Buffer
	Forward    Attention
}

// Kernel names the kernel.
func (k AttentionGrad) Kernel() device.Kernel {
	return device.Kernel{Name: "attention_grad", Type: k.DY.Type()}
}
