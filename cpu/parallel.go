package cpu

import (
	"reflect"

	"github.com/gopipe/gopipe/cpu/internal/arena"
	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
)

const (
	cacheLine  = arena.Alignment
	lineFloats = cacheLine / 4
)

// worker is what one part of a kernel computes with.
type worker struct {
	*simd.Set
	form        factorForm
	product     simd.Product
	tileProduct simd.TileProduct
	sparse      simd.SparseProduct
	scores      simd.Scores
	lookahead
	// Matrix products use a, b and converted, and leave c to the kernel that calls them.
	a, b, c, converted scratch
	marks              markScratch
	rowKeys            [mostPieceRows]uint64
	_                  [cacheLine]byte // Keeps the next worker off these cache lines.
}

// scratch is memory that grows to the largest need and is then reused.
type scratch []float32

func (s *scratch) take(n int) []float32 {
	if n > len(*s) {
		*s = alignedFloats(max(n, len(*s)*3/2))
	}
	return (*s)[:n]
}

func alignedFloats(n int) []float32 {
	return floats(device.HostBuffer(device.Float32, arena.OnHeap(n*device.Float32.Size())))
}

// leastWork is the number of elements that repay handing them to another thread.
const leastWork = 8192

type job[A any] struct {
	args     A
	body     func(w *worker, args *A, from, to int)
	stream   *stream
	n, parts int
}

func (j *job[A]) Run(part int) {
	w := j.stream.workers[part]
	w.catchUp(&j.stream.announced, part, j.parts)
	j.body(w, &j.args, cut(j.n, part, j.parts), cut(j.n, part+1, j.parts))
}

// split runs body on ranges that cover n items, each of which costs about as much as cost elements
// of a pointwise loop. The results must not depend on the ranges. Body captures nothing, or it allocates.
func split[A any](s *stream, args A, n, cost int, body func(w *worker, args *A, from, to int)) {
	if n == 0 || cost == 0 {
		return
	}
	j := kept[job[A]](s)
	*j = job[A]{args: args, body: body, stream: s, n: n, parts: min(n, s.partsFor(n*cost))}
	s.team.Run(j, j.parts)
	*j = job[A]{} // Lets freed buffers go.
}

// kept returns the stream's one value of type T, in which a kernel keeps its scratch between launches.
func kept[T any](s *stream) *T {
	value, ok := s.kept[reflect.TypeFor[T]()].(*T)
	if !ok {
		value = new(T)
		s.kept[reflect.TypeFor[T]()] = value
	}
	return value
}

// partsFor may change from call to call, up to the number of workers.
func (s *stream) partsFor(cost int) int { return max(min(s.threadsNow(), cost/leastWork), 1) }

// cut returns where part i begins when n items are shared among parts.
func cut(n, i, parts int) int { return n/parts*i + n%parts*i/parts }

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }

// A reduction is cut into chunks by its shape alone, so that the order of its sums is the same at
// any number of threads.
const (
	mostChunks     = 64
	leastChunkRows = 32
)

// columnSums holds one row of sums for each chunk of a matrix's rows.
type columnSums struct {
	sums               []float32
	rows, cols, chunks int
}

func (s *stream) columnSums(rows, cols int) columnSums {
	// An even count shares well between two threads.
	chunks := min(roundUp(ceilDiv(rows, leastChunkRows), 2), mostChunks)
	return columnSums{s.partials.take(chunks * cols), rows, cols, chunks}
}

// begin returns a chunk's cleared sums and its range of rows.
func (c *columnSums) begin(chunk int) (sums []float32, from, to int) {
	sums = row(c.sums, chunk, c.cols)
	clear(sums)
	return sums, cut(c.rows, chunk, c.chunks), cut(c.rows, chunk+1, c.chunks)
}

func (c *columnSums) chunkCost() int { return ceilDiv(c.rows, max(c.chunks, 1)) * c.cols }

// total returns the sums over all chunks, of which there is at least one.
func (c *columnSums) total(set *simd.Set) []float32 {
	total := c.sums[:c.cols]
	for chunk := 1; chunk < c.chunks; chunk++ {
		set.Add(total, total, row(c.sums, chunk, c.cols))
	}
	return total
}

// piece is the most elements of a flat buffer that one call of a loop takes. Assembly cannot be
// preempted, so a call over gigabytes would hold up the collector and with it every goroutine.
const piece = 32 << 10

const mostPieceRows = 32

// rowsPerPiece returns how many rows stay in the first-level cache through several passes.
func rowsPerPiece(cols int) int { return min(max(2048/cols, 1), mostPieceRows) }
