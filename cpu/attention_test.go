package cpu

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// layout leaves gap unused rows after each sequence, as a decoder's cache does.
func layout(newInts func(...int32) device.Buffer, lengths []int32, gap int32) kernel.Layout {
	l := kernel.Layout{Sequences: len(lengths), Lengths: newInts(lengths...)}
	var starts []int32
	for _, n := range lengths {
		starts = append(starts, int32(l.Rows))
		l.Rows, l.Longest = l.Rows+int(n+gap), max(l.Longest, int(n))
	}
	l.Starts = newInts(starts...)
	return l
}

type attentionResults struct{ y, logSum, dq, dk, dv []float64 }

// attentionReference takes one query at a time. Its gradients start from those given.
func attentionReference(k kernel.Attention, dy []float64, r attentionResults) attentionResults {
	q, keys, values := doubles(k.Q.Data), doubles(k.K.Data), doubles(k.V.Data)
	scale := 1 / math.Sqrt(float64(k.HeadDim))
	dot := func(a, b []float64) (sum float64) {
		for d := range k.HeadDim {
			sum += a[d] * b[d]
		}
		return sum
	}
	addTo := func(a, b []float64, factor float64) {
		for d := range k.HeadDim {
			a[d] += b[d] * factor
		}
	}
	r.y, r.logSum = make([]float64, k.Y.Len()), make([]float64, k.LogSum.Len())
	for sequence := range k.Queries.Sequences {
		firstQuery, queries := int(ints(k.Queries.Starts)[sequence]), int(ints(k.Queries.Lengths)[sequence])
		firstKey := int(ints(k.Keys.Starts)[sequence])
		for at := range queries * k.Heads {
			query, column, seen := firstQuery+at/k.Heads, at%k.Heads*k.HeadDim, int(ints(k.Keys.Lengths)[sequence])
			if k.Causal {
				seen -= queries - 1 - at/k.Heads
			}
			qAt, yAt := query*k.Q.Stride+column, query*k.Heads*k.HeadDim+column
			kAt, vAt := firstKey*k.K.Stride+column, firstKey*k.V.Stride+column
			p, total := make([]float64, seen), 0.0
			for j := range p {
				p[j] = math.Exp(dot(q[qAt:], keys[kAt+j*k.K.Stride:]) * scale)
				total += p[j]
			}
			r.logSum[firstQuery*k.Heads+at] = math.Log(total)
			for j := range p {
				addTo(r.y[yAt:], values[vAt+j*k.V.Stride:], p[j]/total)
			}
			for j := 0; j < seen && dy != nil; j++ {
				dScore := p[j] / total * (dot(dy[yAt:], values[vAt+j*k.V.Stride:]) - dot(dy[yAt:], r.y[yAt:])) * scale
				addTo(r.dv[vAt+j*k.V.Stride:], dy[yAt:], p[j]/total)
				addTo(r.dk[kAt+j*k.K.Stride:], q[qAt:], dScore)
				addTo(r.dq[qAt:], keys[kAt+j*k.K.Stride:], dScore)
			}
		}
	}
	return r
}

func TestAttention(t *testing.T) {
	short := []int32{3, 8, 1, 9, 0, 17, 7, 30, 2, 12, 16, 13}
	for _, c := range []struct {
		name          string
		queries, keys []int32
		heads, dim    int
		causal        bool
		gap           int32
	}{
		{name: "nothing", heads: 2, dim: 4},
		{name: "self", queries: short, keys: short, heads: 4, dim: 32},
		{name: "causal", queries: short, keys: short, heads: 2, dim: 32, causal: true},
		{name: "cross", queries: []int32{4, 0, 9, 1, 20, 1}, keys: []int32{0, 5, 1, 14, 6, 0}, heads: 3, dim: 7},
		{name: "one column", queries: []int32{5, 1}, keys: []int32{6, 2}, heads: 1, dim: 1},
		{name: "wide heads", queries: []int32{5, 1}, keys: []int32{11, 3}, heads: 2, dim: 83},
		{name: "long", queries: []int32{70, 1}, keys: []int32{201, 300}, heads: 2, dim: 10},
		{name: "long causal", queries: []int32{129, 40}, keys: []int32{129, 150}, heads: 2, dim: 16, causal: true},
		{name: "decoding", queries: []int32{1, 1, 1, 2}, keys: []int32{1, 9, 33, 5}, heads: 4, dim: 32, causal: true, gap: 3},
	} {
		verify(t, c.name, func(f *fixture) {
			f.nanMaySpread = c.causal // A hidden key's weight of 0 still multiplies its value.
			width := c.heads * c.dim
			k := kernel.Attention{Queries: layout(f.ints, c.queries, 0), Keys: layout(f.ints, c.keys, c.gap), Heads: c.heads, HeadDim: c.dim, Causal: c.causal}
			strided := func(newBuffer func(int) device.Buffer, rows, spare int) kernel.Strided {
				return kernel.Strided{Data: newBuffer(max(rows*(width+spare)-spare, 0)), Stride: width + spare}
			}
			k.Q, k.K, k.V = strided(f.input, k.Queries.Rows, 3), strided(f.input, k.Keys.Rows, 0), strided(f.input, k.Keys.Rows, 5)
			k.Y, k.LogSum = f.output(k.Queries.Rows*width), f.output(k.Queries.Rows*c.heads)
			launch(f, k)

			g := kernel.AttentionGrad{Forward: k}
			var dy []float64
			var want attentionResults
			if c.gap == 0 {
				g.DQ, g.DK, g.DV = strided(f.random, k.Queries.Rows, 3), strided(f.random, k.Keys.Rows, 0), strided(f.random, k.Keys.Rows, 5)
				g.DY = f.input(k.Y.Len())
				dy, want = doubles(g.DY), attentionResults{dq: cleared(g.DQ, width), dk: cleared(g.DK, width), dv: cleared(g.DV, width)}
				launch(f, g)
			}
			if !f.judge {
				return
			}
			want = attentionReference(k, dy, want)
			f.near("Y", k.Y, want.y, 2e-6)
			f.near("LogSum", k.LogSum, want.logSum, 2e-6)
			f.near("DQ", g.DQ.Data, want.dq, 1e-5)
			f.near("DK", g.DK.Data, want.dk, 1e-5)
			f.near("DV", g.DV.Data, want.dv, 1e-5)
		})
	}
}

// cleared returns m with zeros in its columns and whatever lies between its rows.
func cleared(m kernel.Strided, width int) []float64 {
	values := doubles(m.Data)
	for at := 0; at < len(values); at += m.Stride {
		clear(values[at : at+width])
	}
	return values
}

func TestAttentionWithHugeScores(t *testing.T) {
	for _, queries := range []int{1, 3} {
		verify(t, fmt.Sprint(queries, " queries"), func(f *fixture) {
			column := func(values ...float32) kernel.Strided { return kernel.Strided{Data: f.of(values...), Stride: 1} }
			k := kernel.Attention{
				Y: f.output(queries), LogSum: f.output(queries), Heads: 1, HeadDim: 1,
				Q: column(slices.Repeat([]float32{1000}, queries)...), K: column(-1000, 1000, 1000, 999), V: column(100, 1, 3, 100),
				Queries: layout(f.ints, []int32{int32(queries)}, 0), Keys: layout(f.ints, []int32{4}, 0),
			}
			launch(f, k)
			f.near("Y", k.Y, slices.Repeat([]float64{2}, queries), 1e-7)
			f.near("LogSum", k.LogSum, slices.Repeat([]float64{1e6 + math.Ln2}, queries), 1e-7)
		})
	}
}

func TestAttentionMemoryIsLinear(t *testing.T) {
	scratchFor := func(n int32) int {
		set, _ := chosenSet()
		f := &fixture{T: t, stream: testStream(t, set, 1)}
		*f.stream.workers[0] = worker{Set: set}
		zeros := func() kernel.Strided { return kernel.Strided{Data: f.of(make([]float32, n)...), Stride: 1} }
		l := layout(f.ints, []int32{n}, 0)
		k := kernel.Attention{Y: zeros().Data, LogSum: zeros().Data, Q: zeros(), K: zeros(), V: zeros(), Queries: l, Keys: l, Heads: 1, HeadDim: 1}
		launch(f, k)
		launch(f, kernel.AttentionGrad{DQ: zeros(), DK: zeros(), DV: zeros(), DY: zeros().Data, Forward: k})
		return len(f.stream.workers[0].a) + len(f.stream.workers[0].b)
	}
	if small, large := scratchFor(200), scratchFor(800); large > 4*small {
		t.Errorf("four times the length takes %d elements of scratch, against %d", large, small)
	}
}
