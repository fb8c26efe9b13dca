package ops

import (
	"cmp"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[Embed]("embed") }

// Embed looks class ids up in the parameter weight (classes, Dim), which is drawn normally with
// deviation 0.5, the size of a sinusoid. It then scales, adds positions and applies dropout.
type Embed struct {
	From string `yaml:"from"`
	// Dim is the width of the vectors.
	Dim graph.Size `yaml:"dim"`
	// Classes is the number of ids, needed only where the data does not say; empty means the data's.
	Classes graph.Size `yaml:"classes"`
	// Scale multiplies the vectors and divides their initial values; 0 means 1.
	Scale float32 `yaml:"scale"`
	// Positions is sinusoid, learned or none; empty means none. Learned ones are the parameter positions (MaxLength, Dim).
	Positions string `yaml:"positions"`
	// MaxLength is the number of learned positions, which need it; 0 means none. A longer example is refused by name, and decoding stops there.
	MaxLength int `yaml:"max_length"`
	// Dropout is the share of the result that is dropped.
	Dropout float32 `yaml:"dropout"`
	// Tie names an embed or linear node whose weight is used as the table; empty means none.
	Tie string `yaml:"tie"`
}

const embeddingDeviation = 0.5

// Build implements graph.Op.
func (op Embed) Build(b *graph.Builder) (*graph.Value, error) {
	if err := checkShare(b, "dropout", op.Dropout); err != nil {
		return nil, err
	}
	x, err := op.lookUp(b)
	if err != nil {
		return nil, err
	}
	if op.MaxLength != 0 && op.Positions != "learned" {
		return nil, b.Errorf("max_length", "max_length is the number of learned positions: set positions: learned, or leave it out")
	}
	switch op.Positions {
	case "", "none":
	case "sinusoid":
		x = emitSinusoids(b, x)
	case "learned":
		x, err = emitLearnedPositions(b, x, "positions", op.MaxLength)
	default:
		err = b.Errorf("positions", "unknown positions %q: use sinusoid, learned or none; rotary ones are a setting of attention and its blocks", op.Positions)
	}
	if err != nil {
		return nil, err
	}
	return emitDropout(b, x, op.Dropout), nil
}

func (op Embed) lookUp(b *graph.Builder) (*graph.Value, error) {
	ids, err := b.Input("from", op.From, graph.IDs)
	if err != nil {
		return nil, err
	}
	dim, err := b.Size("dim", op.Dim)
	if err != nil {
		return nil, err
	}
	classes := ids.Width()
	if op.Classes != "" {
		if classes, err = b.Size("classes", op.Classes); err != nil {
			return nil, err
		}
	}
	switch {
	case classes == 0:
		return nil, b.Errorf("classes", "the data does not say how many classes %q has: give the node classes: N", op.From)
	case classes < ids.Width():
		return nil, b.Errorf("classes", "classes is %d, but %q has %d: raise it or leave it out", classes, op.From, ids.Width())
	}
	b.Limit(ids, classes)
	scale := cmp.Or(op.Scale, 1)
	table := ownOrTiedWeight(b, op.Tie, graph.Init{Normal: embeddingDeviation / float64(scale)}, classes, dim)
	return b.Emit(lookup{ids: ids, table: table, classes: classes, dim: dim, scale: scale}, dim, ids), nil
}

type lookup struct {
	ids          *graph.Value
	table        *graph.Param
	classes, dim int
	scale        float32
}

func (lookup) Stepwise() bool { return true }

func (l lookup) Rereads() (input *graph.Value, output bool) { return l.ids, false }

func (l lookup) Forward(p *graph.Pass) {
	device.Launch(p.Stream(), special.Embed{
		Y: p.Output(), Table: p.Param(l.table), IDs: p.Data(l.ids),
		Rows: p.Rows(l.ids), Cols: l.dim, Classes: l.classes, Scale: l.scale,
	})
}

func (l lookup) Backward(p *graph.Pass) {
	device.Launch(p.Stream(), special.EmbedGrad{
		DTable: p.ParamGrad(l.table), DY: p.OutputGrad(), IDs: p.Data(l.ids),
		Rows: p.Rows(l.ids), Cols: l.dim, Classes: l.classes, Scale: l.scale,
	})
}
