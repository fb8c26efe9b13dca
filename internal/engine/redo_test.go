package engine_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

func TestRedoingNormsSavesMemoryAndChangesNoBit(t *testing.T) {
	defer func(least int) { *engine.LeastRedone = least }(*engine.LeastRedone)
	train := func(leastRedone int) (gradient []float32, peak int64) {
		*engine.LeastRedone = leastRedone
		m := newModel(t, []graph.Node{
			{Name: "read", Op: ops.Embed{From: "source", Dim: "64", Positions: "sinusoid", Dropout: 0.1}},
			{Name: "encoder", Op: ops.Transformer{From: "read", Layers: 2, Heads: 2, Hidden: "8", Norm: "rms", Dropout: 0.1}},
			// A norm of a norm, which several layers read.
			{Name: "memory", Op: ops.LayerNorm{From: "encoder"}},
			{Name: "previous", Op: ops.ShiftRight{From: "target"}},
			{Name: "history", Op: ops.Embed{From: "previous", Dim: "64"}},
			{Name: "decoder", Op: ops.Transformer{From: "history", Memory: "memory", Causal: true, Layers: 2, Heads: 2, Hidden: "8"}},
			{Name: "scores", Op: ops.Linear{From: "decoder", Dim: "target"}},
			{Name: "loss", Op: ops.CrossEntropy{From: "scores", Target: "target"}},
		})
		gradient, into := m.gradient(1000)
		m.model.Accumulate(m.weights, m.feed(slices.Repeat([]lengths{{30, 25}}, 40)...), into)
		check(t, m.stream.Sync(t.Context()))
		return gradient, m.device.PeakMemory()
	}
	kept, keptPeak := train(math.MaxInt)
	redone, redonePeak := train(0)
	if !slices.Equal(device.Bytes(redone), device.Bytes(kept)) || slices.Max(kept) == 0 {
		t.Error("the gradients differ")
	}
	if redonePeak > keptPeak*9/10 {
		t.Errorf("the peak is %d bytes, and %d with every value kept", redonePeak, keptPeak)
	}
}

// peakOfTraining returns the device's most bytes in a batch of 1000 source rows.
func peakOfTraining(t *testing.T, frozen []string, nodes []graph.Node) int64 {
	g, err := graph.New(append(nodes,
		graph.Node{Name: "read", Op: ops.Embed{From: "source", Dim: "128"}},
		graph.Node{Name: "scores", Op: ops.Linear{From: nodes[len(nodes)-1].Name, Dim: "source"}},
		graph.Node{Name: "loss", Op: ops.CrossEntropy{From: "scores", Target: "source"}},
	), fields, nil)
	check(t, err)
	g, err = g.Freeze(frozen)
	check(t, err)
	m := modelOf(t, g)
	_, into := m.gradient(1000)
	m.model.Accumulate(m.weights, m.feed(slices.Repeat([]lengths{{25, 1}}, 40)...), into)
	check(t, m.stream.Sync(t.Context()))
	return m.device.PeakMemory()
}

func TestRowsThatTheBackwardPassDoesNotReadAreNotKept(t *testing.T) {
	for name, c := range map[string]struct {
		op     func(from string) graph.Op
		frozen []string
		kept   bool
	}{
		"sinusoids":         {op: func(from string) graph.Op { return ops.Sinusoids{From: from} }},
		"learned positions": {op: func(from string) graph.Op { return ops.LearnedPositions{From: from, MaxLength: 25} }},
		"dropout":           {op: func(from string) graph.Op { return ops.Dropout{From: from, Rate: 0.1} }},
		"add":               {op: func(from string) graph.Op { return ops.Add{From: []string{from, "read"}} }},
		"frozen linear":     {op: func(from string) graph.Op { return ops.Linear{From: from, Dim: "128"} }, frozen: []string{"read", "link*"}},
		"linear":            {op: func(from string) graph.Op { return ops.Linear{From: from, Dim: "128"} }, kept: true},
	} {
		peak := func(links int) int64 {
			var chain []graph.Node
			for from := "read"; len(chain) < links; from = chain[len(chain)-1].Name {
				chain = append(chain, graph.Node{Name: fmt.Sprint("link", len(chain)), Op: c.op(from)})
			}
			return peakOfTraining(t, c.frozen, chain)
		}
		if short, long := peak(4), peak(32); long > 2*short != c.kept {
			t.Errorf("%s: 4 nodes take %d bytes, and 32 take %d", name, short, long)
		}
	}
}
