package engine_test

import (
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
