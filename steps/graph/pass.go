package graph

import (
	"slices"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/engine"
)

// Pass is one batch on its way through the graph: what a Layer reads, writes and launches on.
type Pass struct {
	run    *engine.Pass
	tables map[*Table]device.Buffer
	passHandle
}

// passHandle keeps the embedded field unexported.
type passHandle = engine.PassHandle

// Stream returns the stream to launch kernels on.
func (p *Pass) Stream() device.Stream { return p.run.Stream }

// Training reports whether a backward pass will follow.
func (p *Pass) Training() bool { return p.run.Training }

// Layout returns which of v's rows belong to which sequence.
func (p *Pass) Layout(v *Value) kernel.Layout { return p.run.Layouts[v.ir.Axis] }

// OutputLayout is Layout for the layer's output.
func (p *Pass) OutputLayout() kernel.Layout { return p.run.Layouts[p.run.Output.Axis] }

// Rows returns v's number of rows.
func (p *Pass) Rows(v *Value) int { return p.run.Rows(&v.ir) }

// Data returns one of the layer's inputs.
func (p *Pass) Data(v *Value) device.Buffer { return p.run.Data(&v.ir) }

// Output returns the layer's output.
func (p *Pass) Output() device.Buffer { return p.run.Data(p.run.Output) }

// OutputGrad returns the gradient of the layer's output. The layer may overwrite it.
func (p *Pass) OutputGrad() device.Buffer { return p.run.Values[p.run.Output.Index].Grad }

// InputGrad returns where the gradient of an input goes, or none if it needs none. The layer must
// add to it if accumulate is true, and else overwrite all of it.
func (p *Pass) InputGrad(v *Value) (grad device.Buffer, accumulate bool) {
	state := &p.run.Values[v.ir.Index]
	if !v.ir.Learned || !state.Grad.IsNone() {
		return state.Grad, v.ir.Learned
	}
	state.Grad = p.Like(v)
	return state.Grad, false
}

// Like returns a new buffer of the size and type of the features v. It is the layer's until it is given to GiveGrad.
func (p *Pass) Like(v *Value) device.Buffer { return p.run.Like(&v.ir) }

// GiveGrad adds grad, which came from Like, to the gradient of an input. The layer gives the buffer up.
func (p *Pass) GiveGrad(v *Value, grad device.Buffer) {
	state := &p.run.Values[v.ir.Index]
	switch {
	case !v.ir.Learned:
	case state.Grad.IsNone():
		state.Grad = grad
		return
	default:
		device.Launch(p.run.Stream, kernel.Pointwise{
			Y: state.Grad, X: grad, Rows: p.Rows(v), Cols: v.Width(), Epilogue: kernel.Epilogue{Residual: state.Grad},
		})
	}
	p.run.Pool.Put(grad)
}

// PassGrad gives OutputGrad to an input of the same shape, without a copy where it can. It comes last in a Backward.
func (p *Pass) PassGrad(v *Value) {
	grad := p.OutputGrad()
	p.run.Values[p.run.Output.Index].Grad = device.Buffer{}
	p.GiveGrad(v, grad)
}

// Scratch returns a buffer that lasts until the layer's method returns.
func (p *Pass) Scratch(dtype device.DType, n int) device.Buffer { return p.run.Scratch(dtype, n) }

// Saved returns n float32 that the layer fills in Forward and gets again in Backward.
func (p *Pass) Saved(n int) device.Buffer {
	state := &p.run.Values[p.run.Output.Index]
	if state.Saved.IsNone() {
		state.Saved = p.run.Pool.Get(device.Float32, n)
	}
	return state.Saved
}

// Param returns a parameter as float32, or none for nil.
func (p *Pass) Param(param *Param) device.Buffer { return param.in(p.run.Weights.Master) }

// Weight returns a parameter in the activations' type, for matrix products.
func (p *Pass) Weight(param *Param) device.Buffer {
	if p.run.Precision == device.Float32 {
		return p.Param(param)
	}
	return param.in(p.run.Weights.Rounded)
}

// Multiply launches a product whose W comes from Weight. Outside training it packs each W only once.
func (p *Pass) Multiply(k kernel.Linear) { p.run.Multiply(k) }

// ParamGrad returns the gradient of a parameter, to be added to, or none for nil.
// For one that is Frozen it is scratch, so a layer is right without asking.
func (p *Pass) ParamGrad(param *Param) device.Buffer {
	if param == nil || param.Trainable() {
		return param.in(p.run.Gradient.Sum)
	}
	discarded := p.Scratch(device.Float32, param.Len())
	device.Launch(p.run.Stream, kernel.Zero{Dst: discarded})
	return discarded
}

// Frozen reports whether training leaves a parameter or buffer alone, so that the layer can save the work on it.
func (p *Pass) Frozen(param *Param) bool { return param != nil && param.frozen }

func (p *Param) in(flat device.Buffer) device.Buffer {
	if p == nil {
		return device.Buffer{}
	}
	return flat.Slice(p.offset, p.offset+p.Len())
}

// Dropout returns the dropout of the node called name on the layer's output; outside training it keeps everything.
func (p *Pass) Dropout(name string, rate float32) kernel.Dropout {
	if !p.run.Training || rate == 0 {
		return kernel.Dropout{}
	}
	layout := p.OutputLayout()
	return kernel.Dropout{Rate: rate, Key: uint64(p.run.Randomness.Named(name)), Sequence: layout.Sequence, Position: layout.Position}
}

// LossGradScale returns what a loss layer multiplies the gradient of its sum by: weight / count,
// and a float32 on the device or none.
func (p *Pass) LossGradScale() (scale float32, lossScale device.Buffer) {
	i := p.lossIndex()
	return p.run.Graph.Objectives[i].Weight * p.perCount(i), p.run.Gradient.LossScale
}

// AddLoss adds the float32 losses of a loss layer's rows or sequences to its total.
func (p *Pass) AddLoss(losses device.Buffer) {
	i := p.lossIndex()
	device.Launch(p.run.Stream, kernel.Sum{Total: p.run.Losses.Slice(i, i+1), X: losses, Scale: p.perCount(i)})
}

func (p *Pass) lossIndex() int {
	return slices.IndexFunc(p.run.Graph.Objectives, func(l engine.Objective) bool { return l.Value == p.run.Output })
}

func (p *Pass) perCount(loss int) float32 {
	if !p.run.Training {
		return 1
	}
	return 1 / float32(max(p.run.Gradient.Counts[loss], 1))
}
