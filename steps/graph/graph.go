package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// Graph is a checked set of nodes over the fields of a dataset.
type Graph struct {
	fields []pipe.Field
	values []*Value
	named  map[string]*Value
	// listed names the user's nodes, each after its inputs.
	listed   []string
	settings map[string]string
	// calls holds the primitive ops, each after its inputs.
	calls      []call
	inputs     []*input
	axes       []string
	alignments []alignment
	losses     []loss
	params     []*Param
	flatLen    int
	training   *program
}

// call is one use of a layer.
type call struct {
	layer  Layer
	inputs []*Value
	params []*Param
	output *Value
}

// input is a value that the host takes from a batch.
type input struct {
	value *Value
	// start is the id put before the shifted ids, or -1 for the field as it is.
	start int32
	// classes is the least number of classes that any reader of the ids allows, or 0.
	classes int
}

// alignment demands that two values have the same length in every example.
type alignment struct {
	node string
	a, b *Value
}

type loss struct {
	value  *Value
	weight float32
}

// perExample names the axis of fields that are no sequences.
const perExample = "example"

// mostLosses is the number of bits in Param.losses.
const mostLosses = 64

// New checks nodes against the fields of the data. Sizes names further numbers that a Size may refer to,
// such as those of vocabularies; it may be nil. A fault in a node is an *Error.
func New(nodes []Node, fields []pipe.Field, sizes map[string]int) (*Graph, error) {
	g := &Graph{fields: slices.Clone(fields), named: map[string]*Value{}, settings: map[string]string{}}
	a := &assembly{graph: g, sizes: sizes, pending: map[string]*Builder{}}
	for _, node := range nodes {
		if err := a.declare(node.Name, node.Name, node.Op); err != nil {
			return nil, &Error{Node: node.Name, Part: node.Name, Err: err}
		}
		g.settings[node.Name] = settingsOf(node.Op)
	}
	for _, node := range nodes {
		if _, err := a.build(a.pending[node.Name]); err != nil {
			return nil, err
		}
	}
	if len(g.losses) == 0 {
		return nil, errors.New("the graph has no loss: add a node such as {op: cross_entropy, from: NODE, target: FIELD}")
	}
	if len(g.losses) > mostLosses {
		return nil, fmt.Errorf("the graph has %d losses: use at most %d", len(g.losses), mostLosses)
	}
	g.layOutParams()
	g.traceLosses()
	if !slices.ContainsFunc(g.params, func(p *Param) bool { return p.losses != 0 }) {
		return nil, errors.New("no loss depends on a parameter, so there is nothing to train: put a node such as linear before the loss")
	}
	g.training = g.compile(g.lossValues(), nil)
	return g, nil
}

func (g *Graph) lossValues() []*Value {
	var values []*Value
	for _, l := range g.losses {
		values = append(values, l.value)
	}
	return values
}

// traceLosses marks each parameter with the losses that depend on it.
func (g *Graph) traceLosses() {
	reached := make([]uint64, len(g.values))
	for i, l := range g.losses {
		reached[l.value.index] = 1 << i
	}
	for _, c := range slices.Backward(g.calls) {
		for _, v := range c.inputs {
			reached[v.index] |= reached[c.output.index]
		}
		for _, p := range c.params {
			p.losses |= reached[c.output.index]
		}
	}
}

// Params returns the parameters in the order of the flat buffers.
func (g *Graph) Params() []*Param { return slices.Clone(g.params) }

// FlatLen returns the length of a buffer that holds all parameters, with the gaps that align them.
func (g *Graph) FlatLen() int { return g.flatLen }

// Losses returns the names of the loss nodes. Counts and losses elsewhere are in this order.
func (g *Graph) Losses() []string {
	var names []string
	for _, l := range g.losses {
		names = append(names, l.value.name)
	}
	return names
}

// TotalLoss returns the weighted sum of the losses, which is what training lowers.
func (g *Graph) TotalLoss(losses []float64) float64 {
	total := 0.0
	for i, l := range g.losses {
		total += float64(l.weight) * losses[i]
	}
	return total
}

// Fields returns the data fields that the graph reads.
func (g *Graph) Fields() []pipe.Field {
	return slices.DeleteFunc(slices.Clone(g.fields), func(f pipe.Field) bool { return g.named[f.Name] == nil })
}

// Accepts reports why a dataset with these fields cannot feed the graph, or nil if it can.
func (g *Graph) Accepts(fields []pipe.Field) error {
	for _, want := range g.Fields() {
		i := slices.IndexFunc(fields, func(f pipe.Field) bool { return f.Name == want.Name })
		if i < 0 {
			return fmt.Errorf("the graph reads the field %q, which this data lacks: add it, or rename one under map", want.Name)
		}
		got := fields[i]
		if kindOf(&got) != kindOf(&want) || got.Sequence != want.Sequence || !slices.Equal(got.Shape, want.Shape) {
			return fmt.Errorf("field %q is %s here and %s in the training data: give both the same map",
				want.Name, got.Signature(), want.Signature())
		}
		if len(got.Labels) > 0 && len(want.Labels) > 0 && !slices.Equal(got.Labels, want.Labels) {
			return fmt.Errorf("field %q has another vocabulary here (%d labels) than in the training data (%d): encode both with one",
				want.Name, len(got.Labels), len(want.Labels))
		}
	}
	return nil
}

// kindOf returns how the graph reads a field, or 0 if it cannot.
func kindOf(f *pipe.Field) Kind {
	switch {
	case f.Type == pipe.String:
		return 0
	case !f.Type.IsFloat() && len(f.Shape) == 0:
		return IDs
	default:
		return Features
	}
}
