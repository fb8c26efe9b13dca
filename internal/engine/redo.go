package engine

import (
	"slices"

	"github.com/gopipe/gopipe/device"
)

// Redo is embedded in the built-in layers that are Redoable.
type Redo struct{}

func (Redo) redo() {}

// Redoer is a layer that embeds Redo.
type Redoer interface{ redo() }

// leastRedone is the size from which a CPU computes a cheap value again in the time that fetching it
// from main memory would take. Smaller values stay in cache, and an accelerator pays for each launch.
var leastRedone = 512 << 10

// forget gives up the rows of a value that no later call reads going forward,
// if the backward pass does not need them or they are cheap to redo.
func (p *Pass) forget(program *program, v *Value) {
	state := &p.Values[v.Index]
	cheap := program.redo[v.Index] != nil && state.Data.OnHost() && state.Data.Size() >= leastRedone
	if state.pooled && (cheap || !program.reread[v.Index]) {
		p.Pool.Put(state.Data)
		state.Data = device.Buffer{}
	}
}

// redoInputs computes again those inputs of c that were forgotten.
func (p *Pass) redoInputs(program *program, c *Call) {
	for _, v := range c.Inputs {
		if producer, state := program.redo[v.Index], &p.Values[v.Index]; producer != nil && program.reread[v.Index] && state.Data.IsNone() {
			p.redoInputs(program, producer)
			p.Output, state.Data = v, p.Like(v)
			producer.Layer.Forward(p)
			p.returnScratch()
		}
	}
}

func (p *program) findRedone(g *Graph) {
	p.redo = make([]*Call, len(g.Values))
	for i := range p.calls {
		c := &p.calls[i]
		if c.Layer.Redoable() {
			p.redo[c.Output.Index] = c
		}
		// The backward pass begins at a loss, so forgetting its inputs would save nothing.
		for _, v := range c.Inputs {
			if c.Output.Kind == Loss {
				p.redo[v.Index] = nil
			}
		}
	}
}

// findReread follows findRedone, since redoing a value reads all of its producer's inputs.
func (p *program) findReread(g *Graph) {
	p.reread = make([]bool, len(g.Values))
	for _, c := range slices.Backward(p.calls) {
		out, goesBack := c.Output.Index, c.Output.Learned
		p.reread[out] = p.reread[out] || goesBack && c.Layer.Rereads(c.Output, true)
		redone := p.reread[out] && p.redo[out] != nil
		for _, v := range c.Inputs {
			p.reread[v.Index] = p.reread[v.Index] || redone || goesBack && c.Layer.Rereads(v, false)
		}
	}
}
