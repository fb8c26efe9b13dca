package ops

import (
	"slices"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[Concat]("concat") }

// Concat puts the channels of two or more inputs side by side, position by position.
type Concat struct {
	// From lists the inputs, which have the same length in every example.
	From []string `yaml:"from"`
}

// Build implements graph.Op.
func (op Concat) Build(b *graph.Builder) (*graph.Value, error) {
	if len(op.From) < 2 {
		return nil, b.Errorf("from", "concat needs two inputs or more: write from: [a, b]")
	}
	var layer concat
	for _, name := range op.From {
		v, err := b.Input("from", name, graph.Features)
		if err != nil {
			return nil, err
		}
		layer.parts, layer.width = append(layer.parts, v), layer.width+v.Width()
		b.Align(layer.parts[0], v)
	}
	// The result has the rows of its first input, and must stay known as shifted in whichever order it is written.
	inputs := slices.Clone(layer.parts)
	if i := slices.IndexFunc(inputs, (*graph.Value).Shifted); i > 0 {
		inputs[0], inputs[i] = inputs[i], inputs[0]
	}
	return b.Emit(layer, layer.width, inputs...), nil
}

type concat struct {
	parts []*graph.Value
	width int
}

func (concat) Stepwise() bool { return true }

func (concat) Rereads() (input *graph.Value, output bool) { return nil, false }

func (c concat) Forward(p *graph.Pass) {
	rest := kernel.Strided{Data: p.Output(), Stride: c.width}
	for _, v := range c.parts {
		device.Launch(p.Stream(), kernel.CopyRows{Dst: rest, Src: kernel.Strided{Data: p.Data(v), Stride: v.Width()}, Rows: p.Rows(v), Cols: v.Width()})
		rest = columns(rest, v.Width())
	}
}

func (c concat) Backward(p *graph.Pass) {
	rest := kernel.Strided{Data: p.OutputGrad(), Stride: c.width}
	for _, v := range c.parts {
		grad := p.Like(v)
		device.Launch(p.Stream(), kernel.CopyRows{Dst: kernel.Strided{Data: grad, Stride: v.Width()}, Src: rest, Rows: p.Rows(v), Cols: v.Width()})
		p.GiveGrad(v, grad)
		rest = columns(rest, v.Width())
	}
}
