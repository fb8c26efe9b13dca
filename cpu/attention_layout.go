package cpu

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// extent requires sound starts and lengths, and returns the rows that they reach.
func (c checker) extent(name string, l kernel.Layout) (checker, int) {
	if c = c.holds("Starts", l.Starts, device.Int32, l.Sequences, 1).holds("Lengths", l.Lengths, device.Int32, l.Sequences, 1); c.err != nil {
		return checker{}.failf("%s.%w", name, c.err), 0
	}
	rows, starts := 0, ints(l.Starts)
	for i, n := range ints(l.Lengths)[:l.Sequences] {
		start, length := int(starts[i]), int(n)
		if start < 0 || length < 0 {
			return c.failf("sequence %d of %s has start %d and length %d: neither may be negative", i, name, start, length), 0
		}
		if length > 0 {
			rows = max(rows, start+length)
		}
	}
	return c, rows
}

// span returns the first row and the length of sequence i.
func span(l *kernel.Layout, i int) (start, length int) {
	return int(ints(l.Starts)[i]), int(ints(l.Lengths)[i])
}

// attentionRows checks a forward call, and returns the rows of its queries and keys.
func (c checker) attentionRows(k *kernel.Attention) (_ checker, queryRows, keyRows int) {
	switch {
	case k.Queries.Sequences != k.Keys.Sequences:
		return c.failf("Queries has %d sequences and Keys %d: make them equal", k.Queries.Sequences, k.Keys.Sequences), 0, 0
	case k.Heads < 0 || k.HeadDim < 0:
		return c.failf("there cannot be %d heads of %d", k.Heads, k.HeadDim), 0, 0
	}
	if c, queryRows = c.extent("Queries", k.Queries); c.err != nil {
		return c, 0, 0
	}
	if c, keyRows = c.extent("Keys", k.Keys); c.err != nil {
		return c, 0, 0
	}
	for i := 0; k.Causal && i < k.Queries.Sequences; i++ {
		if queries, keys := ints(k.Queries.Lengths)[i], ints(k.Keys.Lengths)[i]; keys < queries {
			return c.failf("sequence %d has %d queries and %d keys: causal attention needs a key for each query", i, queries, keys), 0, 0
		}
	}
	width := k.Heads * k.HeadDim
	return c.floats("Y", k.Y, queryRows, width).floats("LogSum", k.LogSum, queryRows, k.Heads).
		strided("Q", k.Q, device.Float32, queryRows, width).
		strided("K", k.K, device.Float32, keyRows, width).strided("V", k.V, device.Float32, keyRows, width), queryRows, keyRows
}

func checkAttention(c checker, k kernel.Attention) checker {
	c, _, _ = c.attentionRows(&k)
	return c
}

func checkAttentionGrad(c checker, k kernel.AttentionGrad) checker {
	c, queryRows, keyRows := c.attentionRows(&k.Forward)
	for i, next := 0, 0; c.err == nil && i < k.Forward.Keys.Sequences; i++ {
		start, length := span(&k.Forward.Keys, i)
		if length > 0 && start != next {
			return c.failf("sequence %d of Keys starts at row %d, not %d: the gradient needs sequences that adjoin", i, start, next)
		}
		next += length
	}
	width := k.Forward.Heads * k.Forward.HeadDim
	return c.floats("DY", k.DY, queryRows, width).strided("DQ", k.DQ, device.Float32, queryRows, width).
		strided("DK", k.DK, device.Float32, keyRows, width).strided("DV", k.DV, device.Float32, keyRows, width)
}

// heads are adjoining heads of one sequence. Short ones go together, to share the cost of each call; that changes no result.
type heads struct {
	// first is the number of the first of them.
	first, count, dim   int
	firstQuery, queries int
	firstKey, keys      int
}

// mostGrouped is the length up to which heads go together.
const mostGrouped = 32

// headCost is never 0, so that every head falls to some thread.
func headCost(queries, keys, dim int) int { return (queries + 2) * (keys + 2) * ceilDiv(dim, 4) }

func attentionCost(k *kernel.Attention) int {
	total, keys := 0, ints(k.Keys.Lengths)
	for i, queries := range ints(k.Queries.Lengths)[:k.Queries.Sequences] {
		total += k.Heads * headCost(int(queries), int(keys[i]), k.HeadDim)
	}
	return total
}

// eachHead lays the heads end to end by cost, and visits those whose middle lies in [from, to).
func eachHead(k *kernel.Attention, from, to int, visit func(heads)) {
	at := 0
	for i := 0; i < k.Queries.Sequences && at < to; i++ {
		h := heads{dim: k.HeadDim}
		h.firstQuery, h.queries = span(&k.Queries, i)
		h.firstKey, h.keys = span(&k.Keys, i)
		cost, grouped := headCost(h.queries, h.keys, h.dim), h.queries > 1 && max(h.queries, h.keys) <= mostGrouped
		for index := range k.Heads {
			middle := at + cost/2
			if at += cost; middle < from || middle >= to {
				continue
			}
			if h.count++; !grouped || index == k.Heads-1 || middle+cost >= to {
				h.first = index + 1 - h.count
				visit(h)
				h.count = 0
			}
		}
	}
}

// view is a head's matrix from some row on. The following head's begins next elements later.
// It is small enough to stay in registers.
type view struct {
	data         []float32
	stride, next int32
}

func newView(data []float32, stride, next int) view { return view{data, int32(stride), int32(next)} }

func (h *heads) view(m *kernel.Strided, firstRow int) view {
	return newView(floats(m.Data)[firstRow*m.Stride+h.first*h.dim:], m.Stride, h.dim)
}

func (v view) from(row int) view { return view{v.data[row*int(v.stride):], v.stride, v.next} }

func (h *heads) clear(m *kernel.Strided, firstRow, rows int) {
	for i := range rows {
		clear(h.view(m, firstRow+i).data[:h.count*h.dim])
	}
}
