package special

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// A device in host memory may have these two kernels, with which ranks share out a Clip and get its very bits.

// Chunks is the number of pieces whose squares are added one after another.
const Chunks = 64

// ChunkStart returns where a chunk of n elements begins: between cache lines, or at the end.
func ChunkStart(n, chunk int) int {
	const line = 32
	return min((n+line-1)/line*chunk/Chunks*line, n)
}

// Squares stores the sums of squares of X's chunks from From up to To in those places of Sums, and 0 in the others.
type Squares struct {
	// Sums has Chunks float64, as int64.
	Sums, X  device.Buffer
	From, To int
}

// Kernel names the kernel.
func (k Squares) Kernel() device.Kernel { return device.Kernel{Name: "squares", Type: k.X.Type()} }

// ClipBySquares is Clip given all Sums of its Grads, which it does not read.
type ClipBySquares struct {
	kernel.Clip
	Sums device.Buffer
}

// Kernel names the kernel.
func (k ClipBySquares) Kernel() device.Kernel {
	return device.Kernel{Name: "clip_by_squares", Type: k.Grads.Type()}
}
