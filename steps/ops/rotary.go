package ops

import (
	"math"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

// rotary turns the queries and keys of From, which holds them and the values side by side.
// It comes before the heads, so that decoding caches keys that are already turned.
type rotary struct {
	From  string
	Heads int
}

func (op rotary) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Value("from", op.From)
	if err != nil {
		return nil, err
	}
	return b.Emit(rotation{x, 2 * op.Heads, &graph.Table{Cols: x.Width() / 3 / op.Heads, Fill: fillRotations}}, x.Width(), x), nil
}

func fillRotations(position int, row []float32) {
	half := len(row) / 2
	for i := range half {
		sin, cos := math.Sincos(float64(position) * math.Pow(1e4, -float64(i)/float64(half)))
		row[i], row[half+i] = float32(cos), float32(sin)
	}
}

type rotation struct {
	x     *graph.Value
	heads int
	table *graph.Table
}

func (rotation) Stepwise() bool { return true }

func (rotation) Rereads() (input *graph.Value, output bool) { return nil, false }

func (r rotation) turn(p *graph.Pass, y, x device.Buffer, back bool) {
	device.Launch(p.Stream(), special.Rotate{
		Y: y, X: x, Table: p.Table(r.table), Position: p.Layout(r.x).Position,
		Rows: p.Rows(r.x), Cols: r.x.Width(), Heads: r.heads, HeadDim: r.table.Cols, Back: back,
	})
}

func (r rotation) Forward(p *graph.Pass) { r.turn(p, p.Output(), p.Data(r.x), false) }

func (r rotation) Backward(p *graph.Pass) {
	r.turn(p, p.OutputGrad(), p.OutputGrad(), true)
	p.PassGrad(r.x)
}
