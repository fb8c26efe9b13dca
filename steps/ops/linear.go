package ops

import (
	"math"

	"github.com/gopipe/gopipe/steps/graph"
)

func init() { Register[Linear]("linear") }

// Linear computes x Wᵀ + b. Its parameters are weight (Dim, input width) and bias, both drawn
// uniformly within 1/sqrt(input width).
type Linear struct {
	From string `yaml:"from"`
	// Dim is the width of the output.
	Dim graph.Size `yaml:"dim"`
	// NoBias leaves b out.
	NoBias bool `yaml:"no_bias"`
	// Tie names a linear or embed node whose weight is used as W; empty means none.
	Tie string `yaml:"tie"`
}

// Build implements graph.Op.
func (op Linear) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	dim, err := b.Size("dim", op.Dim)
	if err != nil {
		return nil, err
	}
	init := graph.Init{Uniform: 1 / math.Sqrt(float64(x.Width()))}
	layer := rowwise{x: x, width: dim, weight: ownOrTiedWeight(b, op.Tie, init, dim, x.Width())}
	if !op.NoBias {
		layer.bias = b.Param("bias", init, dim)
	}
	return b.Emit(layer, dim, x), nil
}

// ownOrTiedWeight declares the parameter weight, or shares that of the node which the setting tie names.
func ownOrTiedWeight(b *graph.Builder, tie string, init graph.Init, rows, cols int) *graph.Param {
	if tie != "" {
		return b.Tie("tie", tie, "weight", rows, cols)
	}
	return b.Param("weight", init, rows, cols)
}
