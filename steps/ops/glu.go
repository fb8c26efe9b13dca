package ops

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[GLU]("glu") }

// GLU computes a sigmoid(b), where a is the first half of the input's channels and b the second.
type GLU struct {
	From string `yaml:"from"`
}

// Build implements graph.Op.
func (op GLU) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	if x.Width()%2 != 0 {
		return nil, b.Errorf("from", "glu cannot halve %q %v: give that node an even width", op.From, x)
	}
	return b.Emit(glu{x}, x.Width()/2, x), nil
}

type glu struct{ x *graph.Value }

func (glu) Stepwise() bool { return true }

func (g glu) Rereads() (input *graph.Value, output bool) { return g.x, false }

func (g glu) Forward(p *graph.Pass) {
	device.Launch(p.Stream(), special.GLU{Y: p.Output(), X: p.Data(g.x), Rows: p.Rows(g.x), Cols: g.x.Width() / 2})
}

func (g glu) Backward(p *graph.Pass) {
	dx := p.Like(g.x)
	device.Launch(p.Stream(), special.GLUGrad{DX: dx, DY: p.OutputGrad(), X: p.Data(g.x), Rows: p.Rows(g.x), Cols: g.x.Width() / 2})
	p.GiveGrad(g.x, dx)
}
