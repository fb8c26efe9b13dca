package ops

import (
	"cmp"
	"fmt"

	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[Transformer]("transformer") }

// Transformer is a stack of pre-norm layers and a final norm. Layer i has the parts i.self, with
// Memory also i.cross, and i.feed; each is x + dropout(part(norm(x))).
type Transformer struct {
	From   string `yaml:"from"`
	Memory string `yaml:"memory"`
	Causal bool   `yaml:"causal"`
	Layers int    `yaml:"layers"`
	Heads  int    `yaml:"heads"`
	// Hidden is the width inside the feed-forward part; empty means four times the input's.
	Hidden graph.Size `yaml:"hidden"`
	// Activation names the feed-forward part's; empty means relu.
	Activation string  `yaml:"activation"`
	Dropout    float32 `yaml:"dropout"`
}

const mostLayers = 1000

// Build implements graph.Op.
func (op Transformer) Build(b *graph.Builder) (*graph.Value, error) {
	input, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	if op.Layers < 1 || op.Layers > mostLayers {
		return nil, b.Errorf("layers", "layers is %d or missing: give a number from 1 to %d", op.Layers, mostLayers)
	}
	hidden, err := b.Size("hidden", cmp.Or(op.Hidden, graph.Dim(4*input.Width())))
	if err == nil {
		err = checkShare(b, "dropout", op.Dropout)
	}
	if err != nil {
		return nil, err
	}
	x := op.From
	norm := func(part string) string { return b.Add(part+".norm", LayerNorm{From: x}) }
	addBack := func(part, y string) {
		x = b.Add(part+".add", Add{[]string{b.Add(part+".dropout", Dropout{From: y, Rate: op.Dropout}), x}})
	}
	for i := range op.Layers {
		self, cross, feed := fmt.Sprint(i, ".self"), fmt.Sprint(i, ".cross"), fmt.Sprint(i, ".feed")
		addBack(self, b.Add(self, Attention{From: norm(self), Heads: op.Heads, Causal: op.Causal}))
		if op.Memory != "" {
			addBack(cross, b.Add(cross, Attention{From: norm(cross), Memory: op.Memory, Heads: op.Heads}))
		}
		activation, err := activationOf(b, cmp.Or(op.Activation, "relu"), b.Add(feed+".in", Linear{From: norm(feed), Dim: graph.Dim(hidden)}))
		if err != nil {
			return nil, err
		}
		addBack(feed, b.Add(feed+".out", Linear{From: b.Add(feed+".activation", activation), Dim: graph.Dim(input.Width())}))
	}
	return b.Value("from", b.Add("norm", LayerNorm{From: x}))
}
