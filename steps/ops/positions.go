package ops

import (
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[Sinusoids]("sinusoids") }

// Sinusoids adds the position p to its input: sin(p / 10000^(2i/width)) to channel 2i, and the cosine to 2i+1.
type Sinusoids struct {
	From string `yaml:"from"`
}

// Build implements graph.Op.
func (op Sinusoids) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	return emitSinusoids(b, x), nil
}

func emitSinusoids(b *graph.Builder, x *graph.Value) *graph.Value {
	return b.Emit(addPositions{x, &graph.Table{Cols: x.Width(), Fill: fillSinusoids}}, x.Width(), x)
}

func fillSinusoids(position int, row []float32) {
	for i := 0; i < len(row); i += 2 {
		sin, cos := math.Sincos(float64(position) * math.Pow(1e4, -float64(i)/float64(len(row))))
		row[i] = float32(sin)
		if i+1 < len(row) {
			row[i+1] = float32(cos)
		}
	}
}

type addPositions struct {
	x     *graph.Value
	table *graph.Table
}

func (addPositions) Stepwise() bool { return true }

func (addPositions) Rereads() (input *graph.Value, output bool) { return nil, false }

func (a addPositions) Forward(p *graph.Pass) {
	device.Launch(p.Stream(), special.AddPositions{
		Y: p.Output(), X: p.Data(a.x), Table: p.Table(a.table), Position: p.Layout(a.x).Position,
		Rows: p.Rows(a.x), Cols: a.x.Width(),
	})
}

func (a addPositions) Backward(p *graph.Pass) { p.PassGrad(a.x) }
