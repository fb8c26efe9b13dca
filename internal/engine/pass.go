package engine

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/keyed"
)

// Pass is one batch on its way through the graph.
type Pass struct {
	Graph     *Graph
	Stream    device.Stream
	Precision device.DType
	Peers     Peers
	// Tables lends what outlasts a batch, so that Pool has all its memory back between batches.
	Pool, Tables *device.Pool
	// View is the graph.Pass through which layers see this one. Package graph makes it on first use.
	View any

	Weights Weights
	// Layouts and Values are in the order of the graph's Axes and Values.
	Layouts    []kernel.Layout
	Values     []ValueState
	Losses     device.Buffer
	Training   bool
	Gradient   Gradient
	Randomness keyed.Key
	// Output is that of the running layer, and scratch what it has borrowed.
	Output  *Value
	scratch []device.Buffer

	// decoding is set while the stepwise part of a graph runs.
	decoding   *Stepper
	packed     packedWeights
	observer   Observer
	prefetcher prefetcher
}

// ValueState is what a pass holds of a value. Grad and Saved come from the pool.
type ValueState struct {
	Data, Grad, Saved device.Buffer
	// pooled is false where Data belongs to an upload.
	pooled bool
}

func (p *Pass) forward(program *program) {
	for i := range program.calls {
		c := &program.calls[i]
		p.allocate(c.Output)
		p.prefetch(program.calls, i, false)
		p.run(program, c, false)
		for _, v := range program.lastRead[i] {
			if p.Training {
				p.forget(program, v)
			} else {
				p.release(v)
			}
		}
	}
}

// allocate returns the place of a layer's output, which the prefetcher may have chosen already.
func (p *Pass) allocate(v *Value) device.Buffer {
	state := &p.Values[v.Index]
	if v.Kind == Features && state.Data.IsNone() {
		*state = ValueState{Data: p.Like(v), pooled: true}
	}
	return state.Data
}

func (p *Pass) backward(program *program, c *Call) {
	if c.Output.Learned && (c.Output.Kind == Loss || !p.Values[c.Output.Index].Grad.IsNone()) {
		p.run(program, c, true)
	}
	p.release(c.Output)
}

func (p *Pass) run(program *program, c *Call, backward bool) {
	if p.observer != nil {
		p.observer.Begin(c.Node, c.Output.Name, backward)
		defer p.observer.End()
	}
	if backward {
		p.redoInputs(program, c)
		p.Output = c.Output
		c.Layer.Backward(p)
	} else {
		p.Output = c.Output
		c.Layer.Forward(p)
	}
	p.returnScratch()
}

func (p *Pass) release(v *Value) {
	state := &p.Values[v.Index]
	if state.pooled {
		p.Pool.Put(state.Data)
	}
	p.Pool.Put(state.Grad)
	p.Pool.Put(state.Saved)
	*state = ValueState{}
}

// Rows returns v's number of rows.
func (p *Pass) Rows(v *Value) int { return p.Layouts[v.Axis].Rows }

// Data returns v's rows.
func (p *Pass) Data(v *Value) device.Buffer { return p.Values[v.Index].Data }

// Like returns a buffer from the pool with the size and type of the features v.
func (p *Pass) Like(v *Value) device.Buffer { return p.Pool.Get(p.Precision, p.Rows(v)*v.Width) }

// Scratch returns a buffer that lasts until the running layer's method returns.
func (p *Pass) Scratch(dtype device.DType, n int) device.Buffer {
	p.scratch = append(p.scratch, p.Pool.Get(dtype, n))
	return p.scratch[len(p.scratch)-1]
}

func (p *Pass) returnScratch() {
	for _, b := range p.scratch {
		p.Pool.Put(b)
	}
	p.scratch = p.scratch[:0]
}
