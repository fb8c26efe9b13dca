package graph

import (
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
)

// lower completes the engine's graph with what is known only once all nodes are built.
func (g *Graph) lower() {
	ir := g.ir
	ir.Data, ir.Listed, ir.Named, ir.TrainedBy = g.fields, g.listed, map[string]*engine.Value{}, map[string]engine.LossSet{}
	ir.Settings, ir.Untrained = g.settings, g.untrained()
	for name, v := range g.named {
		ir.Named[name] = &v.ir
	}
	for _, p := range g.params {
		ir.TrainedBy[p.name] = p.losses
	}
	for _, c := range g.calls {
		lowered := engine.Call{Layer: loweredLayer{c.layer, g}, Output: &c.output.ir, FirstParam: ir.TrainedLen, Node: c.node}
		for _, v := range c.inputs {
			lowered.Inputs = append(lowered.Inputs, &v.ir)
		}
		for _, p := range c.params {
			lowered.FirstParam = min(lowered.FirstParam, p.offset)
			lowered.Params = append(lowered.Params, engine.Span{From: p.offset, To: p.offset + p.Len()})
		}
		ir.Calls = append(ir.Calls, lowered)
	}
	g.handle = ir.Compile()
}

// loweredLayer is the engine.Layer of a Layer.
type loweredLayer struct {
	layer Layer
	graph *Graph
}

func (l loweredLayer) Forward(p *engine.Pass) { l.layer.Forward(viewOf(p)) }

func (l loweredLayer) Backward(p *engine.Pass) { l.layer.Backward(viewOf(p)) }

func (l loweredLayer) Fuse(producer engine.Layer, input *engine.Value) engine.Layer {
	if layer, ok := l.layer.(FusingLayer); ok {
		if both := layer.Fuse(producer.(loweredLayer).layer, l.graph.values[input.Index]); both != nil {
			return loweredLayer{both, l.graph}
		}
	}
	return nil
}

func (l loweredLayer) Redoable() bool {
	_, ok := l.layer.(engine.Redoer)
	return ok
}

// sparingLayer is a built-in layer that says which rows its Backward reads, so that training keeps no others for it.
type sparingLayer interface {
	// Rereads returns the one input that Backward reads, or nil, and whether it reads the output.
	Rereads() (input *Value, output bool)
}

func (l loweredLayer) Rereads(v *engine.Value, isOutput bool) bool {
	layer, ok := l.layer.(sparingLayer)
	if !ok {
		return true
	}
	input, output := layer.Rereads()
	if isOutput {
		return output
	}
	return input != nil && &input.ir == v
}

func (l loweredLayer) Stepwise() bool {
	layer, ok := l.layer.(StepwiseLayer)
	return ok && layer.Stepwise()
}

func (l loweredLayer) MostPositions() int {
	if layer, ok := l.layer.(BoundedLayer); ok {
		return layer.MostPositions()
	}
	return math.MaxInt
}

func (l loweredLayer) Joint() bool {
	_, ok := l.layer.(JointLayer)
	return ok
}

func (l loweredLayer) Idle(p *engine.Pass, backward bool) {
	l.layer.(JointLayer).Idle(viewOf(p), backward)
}

func viewOf(run *engine.Pass) *Pass {
	if run.View == nil {
		run.View = &Pass{run: run, tables: map[*Table]device.Buffer{}, passHandle: run.Handle()}
	}
	return run.View.(*Pass)
}
