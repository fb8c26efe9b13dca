package graph

import (
	"slices"

	"github.com/gopipe/gopipe/internal/keyed"
)

// Param is an array that training changes. It is a view of the model's flat buffers.
type Param struct {
	name   string
	owner  string
	shape  []int
	init   Init
	offset int
	// losses has a bit for each loss whose gradient reaches the parameter.
	losses uint64
}

// Init gives each element of a new parameter the sum of Constant, a draw from -Uniform to Uniform,
// and a normal draw with deviation Normal. The draws depend only on the seed and the parameter's name.
type Init struct {
	Constant, Uniform, Normal float64
}

// Name returns the node's name and the parameter's, joined by a dot.
func (p *Param) Name() string { return p.name }

// Shape returns the length of each axis.
func (p *Param) Shape() []int { return slices.Clone(p.shape) }

// Offset returns the place of the first element in the flat buffers.
func (p *Param) Offset() int { return p.offset }

// Len returns the number of elements.
func (p *Param) Len() int {
	n := 1
	for _, axis := range p.shape {
		n *= axis
	}
	return n
}

// Trained reports whether a step with these counts, one a loss, gives the parameter a gradient.
func (p *Param) Trained(counts []int64) bool {
	for i, count := range counts {
		if count > 0 && p.losses&(1<<i) != 0 {
			return true
		}
	}
	return false
}

// TrainedWith reports whether p and other get their gradients from the same losses.
func (p *Param) TrainedWith(other *Param) bool { return p.losses == other.losses }

// paramAlignment keeps every parameter on a cache line's boundary, also as 16-bit floats.
const paramAlignment = 32

// layOutParams orders the parameters as the backward pass finishes them, so that the finished
// gradients always form a prefix that can be reduced while the pass goes on.
func (g *Graph) layOutParams() {
	slices.Reverse(g.params)
	for _, p := range g.params {
		p.offset = g.flatLen
		g.flatLen += (p.Len() + paramAlignment - 1) / paramAlignment * paramAlignment
	}
}

// InitialWeights returns the flat buffer of a new model.
func (g *Graph) InitialWeights(seed uint64) []float32 {
	weights := make([]float32, g.flatLen)
	root := keyed.Key(seed).Named("weights")
	for _, p := range g.params {
		key := root.Named(p.name)
		for i := range p.Len() {
			weights[p.offset+i] = float32(p.init.draw(key.With(uint64(i))))
		}
	}
	return weights
}

func (init Init) draw(key keyed.Key) float64 {
	value := init.Constant + init.Uniform*(2*key.Uniform()-1)
	if init.Normal != 0 {
		value += init.Normal * key.Normal()
	}
	return value
}
