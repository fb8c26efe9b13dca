package ops

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/steps/graph"
)

// rowwise is the layer behind linear, the activations, dropout and add. It does any of these four,
// in that order, so that a run of such nodes fuses into one kernel.
type rowwise struct {
	x     *graph.Value
	width int

	weight, bias *graph.Param
	activation   kernel.Activation
	dropoutNode  string
	dropoutRate  float32
	residual     *graph.Value
}

func (rowwise) Stepwise() bool { return true }

// Rereads follows Backward: an activation's slope comes from the output after a product, and else from the input.
func (r rowwise) Rereads() (input *graph.Value, output bool) {
	bends := r.activation != kernel.Identity
	if r.weight == nil && !bends {
		return nil, false
	}
	return r.x, r.weight != nil && bends
}

func (r rowwise) Fuse(producer graph.Layer, input *graph.Value) graph.Layer {
	if f, ok := producer.(feedForward); ok {
		if f.second, ok = r.Fuse(f.second, input).(rowwise); !ok {
			return nil
		}
		return f
	}
	both, ok := producer.(rowwise)
	switch {
	case !ok || both.residual != nil:
		return nil
	case r.weight != nil && feedsForward(both, r):
		return feedForward{both, r}
	case r.weight != nil:
		return nil
	}
	// After a product the activation's input is gone. Only ReLU's slope can be read from its
	// output, and only as long as nothing is added to that.
	switch {
	case r.residual != nil:
		if both.weight != nil && both.activation != kernel.Identity {
			return nil
		}
		both.residual = r.residual
		if input == r.residual {
			both.residual = r.x
		}
	case both.dropoutRate != 0:
		return nil
	case r.activation == kernel.Identity:
		both.dropoutNode, both.dropoutRate = r.dropoutNode, r.dropoutRate
	case both.activation == kernel.Identity && (both.weight == nil || r.activation == kernel.ReLU):
		both.activation = r.activation
	default:
		return nil
	}
	return both
}

func (r rowwise) epilogue(p *graph.Pass) kernel.Epilogue {
	e := kernel.Epilogue{Bias: p.Param(r.bias), Activation: r.activation, Dropout: p.Dropout(r.dropoutNode, r.dropoutRate)}
	if r.residual != nil {
		e.Residual = p.Data(r.residual)
	}
	return e
}

// product returns the layer's kernel, without X and Y.
func (r rowwise) product(p *graph.Pass) kernel.Linear {
	return kernel.Linear{W: p.Weight(r.weight), Rows: p.Rows(r.x), In: r.x.Width(), Out: r.width, Epilogue: r.epilogue(p)}
}

// productGrad returns the gradient of the product with x, without DX and DY.
func (r rowwise) productGrad(p *graph.Pass, x device.Buffer) kernel.LinearGrad {
	return kernel.LinearGrad{DW: gradUnlessFrozen(p, r.weight), X: x, W: p.Weight(r.weight), Rows: p.Rows(r.x), In: r.x.Width(), Out: r.width}
}

func (r rowwise) Forward(p *graph.Pass) {
	if r.weight == nil {
		device.Launch(p.Stream(), kernel.Pointwise{Y: p.Output(), X: p.Data(r.x), Rows: p.Rows(r.x), Cols: r.width, Epilogue: r.epilogue(p)})
		return
	}
	k := r.product(p)
	k.Y, k.X = p.Output(), p.Data(r.x)
	p.Multiply(k)
}

func (r rowwise) epilogueGrad(p *graph.Pass, dy device.Buffer) kernel.PointwiseGrad {
	return kernel.PointwiseGrad{DY: dy, Rows: p.Rows(r.x), Cols: r.width, Activation: r.activation, Dropout: p.Dropout(r.dropoutNode, r.dropoutRate)}
}

func (r rowwise) Backward(p *graph.Pass) {
	if r.weight != nil {
		k := r.productGrad(p, p.Data(r.x))
		k.DY = r.epilogueBackward(p, p.OutputGrad(), p.Output())
		k.DX, k.Accumulate = p.InputGrad(r.x)
		device.Launch(p.Stream(), k)
	} else if dx, accumulate := p.InputGrad(r.x); !dx.IsNone() {
		k := r.epilogueGrad(p, p.OutputGrad())
		if k.DX, k.Accumulate = dx, accumulate; r.activation != kernel.Identity {
			k.At = p.Data(r.x)
		}
		device.Launch(p.Stream(), k)
	}
	if r.residual != nil {
		p.PassGrad(r.residual)
	}
}

// epilogueBackward returns the gradient of the product, given that of the layer's output y, and adds that of the bias.
func (r rowwise) epilogueBackward(p *graph.Pass, dy, y device.Buffer) device.Buffer {
	k, dProduct := r.epilogueGrad(p, dy), dy
	if r.activation != kernel.Identity {
		k.At = y
	}
	if r.activation != kernel.Identity || r.dropoutRate != 0 {
		if r.residual != nil {
			// The residual still needs the output's gradient as it is.
			dProduct = p.Scratch(dy.Type(), dy.Len())
		}
		k.DX = dProduct
	}
	if k.DBias = gradUnlessFrozen(p, r.bias); !k.DX.IsNone() || !k.DBias.IsNone() {
		device.Launch(p.Stream(), k)
	}
	return dProduct
}

// gradUnlessFrozen is Pass.ParamGrad for a kernel that saves work when it is given none.
func gradUnlessFrozen(p *graph.Pass, param *graph.Param) device.Buffer {
	if p.Frozen(param) {
		return device.Buffer{}
	}
	return p.ParamGrad(param)
}
