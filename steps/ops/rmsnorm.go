package ops

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[RMSNorm]("rms_norm") }

// RMSNorm divides each row by its root mean square, then multiplies it by the parameter weight.
type RMSNorm struct {
	From string `yaml:"from"`
	// Epsilon is added to the mean square; 0 means 1e-5.
	Epsilon float32 `yaml:"epsilon"`
}

// Build implements graph.Op.
func (op RMSNorm) Build(b *graph.Builder) (*graph.Value, error) {
	epsilon, err := epsilonOf(b, op.Epsilon)
	if err != nil {
		return nil, err
	}
	x, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	return b.Emit(rmsNorm{x: x, gain: b.Param("weight", graph.Init{Constant: 1}, x.Width()), epsilon: epsilon}, x.Width(), x), nil
}

type rmsNorm struct {
	engine.Redo
	x       *graph.Value
	gain    *graph.Param
	epsilon float32
}

func (rmsNorm) Stepwise() bool { return true }

func (r rmsNorm) Rereads() (input *graph.Value, output bool) { return r.x, false }

func (r rmsNorm) Forward(p *graph.Pass) {
	rows := p.Rows(r.x)
	device.Launch(p.Stream(), special.RMSNorm{
		Y: p.Output(), X: p.Data(r.x), Gain: p.Param(r.gain), Scales: p.Saved(rows), Rows: rows, Cols: r.x.Width(), Epsilon: r.epsilon,
	})
}

func (r rmsNorm) Backward(p *graph.Pass) {
	rows := p.Rows(r.x)
	dx, accumulate := p.InputGrad(r.x)
	device.Launch(p.Stream(), special.RMSNormGrad{
		DX: dx, DGain: gradUnlessFrozen(p, r.gain), DY: p.OutputGrad(), X: p.Data(r.x), Gain: p.Param(r.gain), Scales: p.Saved(rows),
		Rows: rows, Cols: r.x.Width(), Accumulate: accumulate,
	})
}
