package ops

import (
	"fmt"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[LearnedPositions]("learned_positions") }

// LearnedPositions adds row p of the parameter weight (MaxLength, input width) to position p. The weight
// is drawn normally with deviation 0.5, the size of a sinusoid.
type LearnedPositions struct {
	From string `yaml:"from"`
	// MaxLength is the most positions that a sequence may have. A longer example is refused by name, and decoding stops there.
	MaxLength int `yaml:"max_length"`
}

// Build implements graph.Op.
func (op LearnedPositions) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	return emitLearnedPositions(b, x, "weight", op.MaxLength)
}

const mostLearnedPositions = 1 << 24

func emitLearnedPositions(b *graph.Builder, x *graph.Value, param string, most int) (*graph.Value, error) {
	if most < 1 || most > mostLearnedPositions {
		return nil, b.Errorf("max_length", "max_length is %d or missing: give the most positions of any sequence, from 1 to %d", most, mostLearnedPositions)
	}
	node := b.Name()
	b.Check(x, func(e graph.Example) error {
		if n := e.Length(x); n > most {
			return fmt.Errorf("it has %d positions at node %q, which learns only %d: raise max_length, or filter long examples out", n, node, most)
		}
		return nil
	})
	table := b.Param(param, graph.Init{Normal: embeddingDeviation}, most, x.Width())
	return b.Emit(learnedPositions{x, table, most}, x.Width(), x), nil
}

type learnedPositions struct {
	x     *graph.Value
	table *graph.Param
	most  int
}

func (learnedPositions) Stepwise() bool { return true }

func (learnedPositions) Rereads() (input *graph.Value, output bool) { return nil, false }

func (l learnedPositions) MostPositions() int { return l.most }

func (l learnedPositions) Forward(p *graph.Pass) {
	device.Launch(p.Stream(), special.AddPositions{
		Y: p.Output(), X: p.Data(l.x), Table: p.Param(l.table), Position: p.Layout(l.x).Position, Rows: p.Rows(l.x), Cols: l.x.Width(),
	})
}

func (l learnedPositions) Backward(p *graph.Pass) {
	layout := p.Layout(l.x)
	device.Launch(p.Stream(), special.EmbedGrad{
		DTable: p.ParamGrad(l.table), DY: p.OutputGrad(), IDs: layout.Position, Rows: layout.Rows, Cols: l.x.Width(), Classes: layout.Longest, Scale: 1,
	})
	p.PassGrad(l.x)
}
