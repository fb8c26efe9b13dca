package ops

import (
	"cmp"
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[LayerNorm]("layer_norm") }

// LayerNorm gives each row mean 0 and variance 1, then multiplies it by the parameter weight and adds bias.
type LayerNorm struct {
	From string `yaml:"from"`
	// Epsilon is added to the variance; 0 means 1e-5.
	Epsilon float32 `yaml:"epsilon"`
}

// Build implements graph.Op.
func (op LayerNorm) Build(b *graph.Builder) (*graph.Value, error) {
	epsilon, err := epsilonOf(b, op.Epsilon)
	if err != nil {
		return nil, err
	}
	x, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	return b.Emit(layerNorm{
		x:       x,
		gain:    b.Param("weight", graph.Init{Constant: 1}, x.Width()),
		bias:    b.Param("bias", graph.Init{}, x.Width()),
		epsilon: epsilon,
	}, x.Width(), x), nil
}

// epsilonOf returns what a norm's setting epsilon stands for.
func epsilonOf(b *graph.Builder, epsilon float32) (float32, error) {
	if epsilon >= 0 && epsilon <= math.MaxFloat32 {
		return cmp.Or(epsilon, 1e-5), nil
	}
	return 0, b.Errorf("epsilon", "epsilon is %v: give a small positive number, such as 1e-5", epsilon)
}

type layerNorm struct {
	engine.Redo
	x          *graph.Value
	gain, bias *graph.Param
	epsilon    float32
}

func (layerNorm) Stepwise() bool { return true }

func (l layerNorm) Rereads() (input *graph.Value, output bool) { return l.x, false }

func (l layerNorm) Forward(p *graph.Pass) {
	rows := p.Rows(l.x)
	device.Launch(p.Stream(), special.LayerNorm{
		Y: p.Output(), X: p.Data(l.x), Gain: p.Param(l.gain), Bias: p.Param(l.bias), Stats: p.Saved(2 * rows),
		Rows: rows, Cols: l.x.Width(), Epsilon: l.epsilon,
	})
}

func (l layerNorm) Backward(p *graph.Pass) {
	rows := p.Rows(l.x)
	dx, accumulate := p.InputGrad(l.x)
	if dx.IsNone() {
		dx = p.Scratch(p.OutputGrad().Type(), p.OutputGrad().Len())
	}
	device.Launch(p.Stream(), special.LayerNormGrad{
		DX: dx, DGain: p.ParamGrad(l.gain), DBias: p.ParamGrad(l.bias),
		DY: p.OutputGrad(), X: p.Data(l.x), Gain: p.Param(l.gain), Stats: p.Saved(2 * rows),
		Rows: rows, Cols: l.x.Width(), Accumulate: accumulate,
	})
}
