package engine

import (
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// Graph is a graph.Graph as it runs. Package graph fills the exported fields, and then calls Compile.
type Graph struct {
	// Data has all fields of the training data.
	Data   []pipe.Field
	Values []*Value
	// Named finds nodes and the fields that they read; Listed names the user's nodes, each after its inputs.
	Named  map[string]*Value
	Listed []string
	// Settings has each node's op with its settings as text, by which two graphs can be compared.
	Settings map[string]string
	// Untrained names the nodes with parameters that no loss depends on.
	Untrained []string
	// Calls holds the primitive ops, each after its inputs.
	Calls      []Call
	Inputs     []*Input
	Axes       []Axis
	Checks     []Check
	Alignments []Alignment
	// Objectives has the losses. Counts and losses elsewhere are in this order.
	Objectives []Objective
	// TrainedBy gives, by its name, the losses whose gradient reaches a parameter.
	TrainedBy  map[string]LossSet
	Statistics []Statistics
	// The flat weights are trained up to TrainedLen, buffers up to ChangingLen, and then frozen.
	TrainedLen, ChangingLen int
	// StatisticsLen is the number of sums in all Statistics.
	StatisticsLen int

	// whole has every node, and training only what the losses need.
	whole, training *Subgraph
}

// Compile makes the graph ready to run.
func (g *Graph) Compile() Handle {
	g.whole, g.training = g.subgraph(g.Values...), g.subgraph(g.lossValues()...)
	return Handle{g}
}

// Handle is embedded in graph.Graph. It has no exported method, so it adds nothing to what users see.
type Handle struct{ graph *Graph }

func (h Handle) compiled() *Graph { return h.graph }

// Of returns the form in which a *graph.Graph runs.
func Of(g interface{ compiled() *Graph }) *Graph { return g.compiled() }

// PassHandle is to graph.Pass what Handle is to graph.Graph.
type PassHandle struct{ pass *Pass }

// Handle returns what a graph.Pass embeds.
func (p *Pass) Handle() PassHandle { return PassHandle{p} }

func (h PassHandle) running() *Pass { return h.pass }

// PassOf returns what a *graph.Pass views, for built-in layers.
func PassOf(p interface{ running() *Pass }) *Pass { return p.running() }

// GradientLen returns the length of Gradient.Sum.
func (g *Graph) GradientLen() int { return g.TrainedLen + len(g.Objectives) + g.StatisticsLen }

// Kind says what a value holds.
type Kind uint8

// The kinds of value, which package graph explains.
const (
	Features Kind = iota + 1
	IDs
	Loss
)

// String returns the kind in the words of an error message.
func (k Kind) String() string { return [...]string{"nothing", "features", "class ids", "a loss"}[k] }

// KindOf returns how a graph reads a field, or 0 if it cannot.
func KindOf(f *pipe.Field) Kind {
	switch {
	case f.Type == pipe.String:
		return 0
	case !f.Type.IsFloat() && len(f.Shape) == 0:
		return IDs
	default:
		return Features
	}
}

// Value is a data field or the output of a layer.
type Value struct {
	Name  string
	Kind  Kind
	Width int
	// Index is its place among the graph's Values, and Axis that of the lengths which its rows follow.
	Index, Axis int
	AxisName    string
	// Sequence is false where every example has one row.
	Sequence bool
	// Field is set for a data field, shifted or not; Origin is the one that the rows derive from.
	Field, Origin *pipe.Field
	// Learned is true if a trainable parameter lies upstream, so that the value needs a gradient.
	Learned bool
	// Shifted is true if the rows derive from earlier targets, so that looking ahead would cheat.
	Shifted bool
}

// Input is a value that the host takes from a batch.
type Input struct {
	Value *Value
	// Start is the id put before the shifted ids, or -1 for the field as it is.
	Start int32
	// Classes is the least number of classes that any reader of the ids allows, or 0.
	Classes int
}

// InputOf returns how the host fills v, or nil if a layer does.
func (g *Graph) InputOf(v *Value) *Input {
	if i := slices.IndexFunc(g.Inputs, func(in *Input) bool { return in.Value == v }); i >= 0 {
		return g.Inputs[i]
	}
	return nil
}

// Axis takes its lengths from a field, or by Resize from the Parent axis, or else has one row an example.
type Axis struct {
	Name string
	// Field is where the lengths come from in the end; nil for the axis of one row an example.
	Field  *pipe.Field
	Parent int
	Resize func(length int) int
}

// Call is one use of a layer.
type Call struct {
	Layer  Layer
	Inputs []*Value
	Output *Value
	// FirstParam is the least offset of its trainable parameters, or the graph's TrainedLen.
	FirstParam int
	// Params gives their places, and the other parameters', in the flat weights.
	Params []Span
	// Node is the name that the user gave to the node that it is part of.
	Node string
}

// Span is the elements from From up to but not including To.
type Span struct{ From, To int }

// Layer is a graph.Layer with all its optional methods.
type Layer interface {
	Forward(p *Pass)
	Backward(p *Pass)
	// Fuse returns one layer that does what producer and then the receiver do, or nil.
	Fuse(producer Layer, input *Value) Layer
	// Redoable reports whether Forward is cheap and may run twice, and Backward does not read the output.
	Redoable() bool
	// Rereads reports whether Backward may read the rows of v, which is an input or else the output.
	Rereads(v *Value, isOutput bool) bool
	Stepwise() bool
	MostPositions() int
	// Joint reports whether the layer works across ranks, and so has an Idle.
	Joint() bool
	Idle(p *Pass, backward bool)
}
