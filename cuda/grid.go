package cuda

import (
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// The built-in kernels' sources have the same numbers.
const (
	warpThreads  = 32
	blockThreads = 256
	packLen      = 8
	stripCols    = 64
	stripRows    = blockThreads / (stripCols / packLen)
)

// mostReducingBlocks fills the largest GPUs. It is fixed, so that sums have the same order on all of them.
const mostReducingBlocks = 1024

// perPack has a thread for each pack of a matrix.
func (c call) perPack(rows, cols int) Grid { return c.perItem(rows * ceilDiv(cols, packLen)) }

func (c call) perItem(n int) Grid {
	if n > math.MaxInt32 {
		c.failf("the matrix is too large for one launch: use a smaller batch")
	}
	return Cover(n)
}

// overPacks is for kernels whose threads loop over n elements. It has a block even if n is 0.
func overPacks(n int) Grid {
	return line(min(max(ceilDiv(n, blockThreads*packLen), 1), mostReducingBlocks), blockThreads)
}

func warpPerRow(rows int) Grid { return line(ceilDiv(rows, blockThreads/warpThreads), blockThreads) }

func blockPerRow(rows, cols int) Grid {
	return line(rows, min(max(ceilDiv(cols, warpThreads*packLen), 1)*warpThreads, blockThreads))
}

// overStrips is for kernels that sum columns.
func overStrips(rows, cols int) Grid {
	if rows <= 0 || cols <= 0 {
		return Grid{}
	}
	strips := ceilDiv(cols, stripCols)
	sharing := max(min(ceilDiv(rows, stripRows), mostReducingBlocks/strips), 1)
	return Grid{Blocks: [3]int{strips, sharing}, Threads: [3]int{blockThreads}}
}

// scratch returns the memory in which blocks meet, with room for two reductions in one launch.
// Kernels of a stream run one after another, and each leaves the tickets at zero.
func (s *Stream) scratch() (partials, tickets Arg) {
	if s.tickets.IsNone() && s.Err() == nil {
		s.partials = s.keep(device.Float32, 2*mostReducingBlocks*stripCols)
		s.tickets = s.keep(device.Int32, 2*mostReducingBlocks)
		device.Launch(s, kernel.Zero{Dst: s.tickets})
	}
	return Pointer(s.partials), Pointer(s.tickets)
}

// keep allocates memory that lasts as long as the device.
func (s *Stream) keep(dtype device.DType, n int) device.Buffer {
	b, err := s.device.Alloc(dtype, n)
	s.Fail(err)
	return b
}
