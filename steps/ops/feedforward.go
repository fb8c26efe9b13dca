package ops

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

// feedForward is two linear layers around a ReLU. A device that has one kernel for both skips the ReLU's zeros.
type feedForward struct{ first, second rowwise }

// feedsForward leaves out a second layer that widens, since that may be a classifier's.
func feedsForward(first, second rowwise) bool {
	const unit = special.FeedForwardUnit
	return first.weight != nil && first.activation == kernel.ReLU && second.width <= first.width &&
		first.x.Width()%unit == 0 && first.width%unit == 0 && second.width%unit == 0
}

func (feedForward) Stepwise() bool { return true }

// inOneKernel is false for tied weights, whose gradients overlap.
func (f feedForward) inOneKernel(p *graph.Pass) bool {
	name := special.FeedForward{Second: kernel.Linear{Y: p.Output()}}.Kernel()
	return p.Stream().Lookup(name) != nil && p.Weight(f.first.weight) != p.Weight(f.second.weight)
}

// hidden returns the first layer's output, which training keeps for the backward pass.
func (f feedForward) hidden(p *graph.Pass) device.Buffer {
	dtype, n := p.Output().Type(), p.Rows(f.first.x)*f.first.width
	if !p.Training() {
		return p.Scratch(dtype, n)
	}
	return p.Saved(n * dtype.Size() / device.Float32.Size()).As(dtype)
}

func (f feedForward) Forward(p *graph.Pass) {
	k := special.FeedForward{First: f.first.product(p), Second: f.second.product(p)}
	k.First.X, k.Second.Y = p.Data(f.first.x), p.Output()
	whole := f.inOneKernel(p)
	if !whole || p.Training() {
		k.First.Y = f.hidden(p)
	}
	if whole {
		engine.PassOf(p).FeedForward(k)
		return
	}
	k.Second.X = k.First.Y
	p.Multiply(k.First)
	p.Multiply(k.Second)
}

func (f feedForward) Backward(p *graph.Pass) {
	hidden := f.hidden(p)
	k := special.FeedForwardGrad{First: f.first.productGrad(p, p.Data(f.first.x)), Second: f.second.productGrad(p, hidden)}
	k.Second.DY = f.second.epilogueBackward(p, p.OutputGrad(), p.Output())
	k.First.DX, k.First.Accumulate = p.InputGrad(f.first.x)
	if f.inOneKernel(p) {
		k.DBias, k.Scale = gradUnlessFrozen(p, f.first.bias), kernel.Dropout{Rate: f.first.dropoutRate}.Scale()
		device.Launch(p.Stream(), k)
	} else {
		k.Second.DX = p.Scratch(hidden.Type(), hidden.Len())
		device.Launch(p.Stream(), k.Second)
		k.First.DY = f.first.epilogueBackward(p, k.Second.DX, hidden)
		device.Launch(p.Stream(), k.First)
	}
	if f.second.residual != nil {
		p.PassGrad(f.second.residual)
	}
}
