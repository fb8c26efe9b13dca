package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gopipe/gopipe/internal/engine"
)

// Builder is what an Op builds its node with.
type Builder struct {
	assembly *assembly
	name     string
	owner    string
	op       Op
	params   []*Param
	err      error
	// started is true while the op's Build runs.
	started bool
}

// Name returns the node's full name.
func (b *Builder) Name() string { return b.name }

// Errorf returns an error that points at one of the node's settings.
func (b *Builder) Errorf(key, format string, args ...any) error {
	return b.locate(key, fmt.Errorf(format, args...))
}

// fail keeps the first fault of the methods that return none, for when Build has returned.
func (b *Builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// locate names this node in err, unless err already names one.
func (b *Builder) locate(key string, err error) error {
	if located := new(Error); errors.As(err, &located) {
		return err
	}
	return &Error{Node: b.owner, Part: b.name, Key: key, Err: err}
}

// Value returns the node or data field called name, which the setting key gave.
func (b *Builder) Value(key, name string) (*Value, error) {
	if name == "" {
		return nil, b.Errorf(key, "%q is missing: name a node or a data field", key)
	}
	v, err := b.assembly.resolve(name)
	if err != nil {
		return nil, b.locate(key, err)
	}
	b.link(key, name)
	return v, nil
}

// Input is Value for an input that must be of one kind.
func (b *Builder) Input(key, name string, kind Kind) (*Value, error) {
	v, err := b.Value(key, name)
	if err != nil || v.Kind() == kind {
		return v, err
	}
	fix := "name another node or field"
	if v.Kind() == IDs && kind == Features {
		fix = "put an embed node between them, or if they are quantities, cast the field to float32 under map"
	}
	return nil, b.Errorf(key, "%s needs %v, but %q is %v: %s", key, kind, name, v.Kind(), fix)
}

// Add declares a node inside this one, and returns the full name by which others can read it.
// A block adds its parts, then returns the Value of the last.
func (b *Builder) Add(name string, op Op) string {
	full := b.name + "." + name
	if err := b.assembly.declare(full, b.owner, op); err != nil {
		b.fail(err)
	}
	return full
}

// mostParams refuses a mistyped size before it is allocated; kernels index with 32 bits.
const mostParams = 1<<31 - 1

// Param declares a parameter of the layer that this node emits next.
func (b *Builder) Param(name string, init Init, shape ...int) *Param {
	p := &Param{name: b.name + "." + name, owner: b.owner, shape: slices.Clone(shape), init: init, declared: len(b.assembly.graph.params)}
	if p.Len() > mostParams {
		b.fail(fmt.Errorf("parameter %q would have shape %v, which is over %d elements: lower the node's sizes", name, shape, mostParams))
	}
	b.params = append(b.params, p)
	b.assembly.graph.params = append(b.assembly.graph.params, p)
	return p
}

// Emit adds a layer that computes features of the given width, with the rows of its first input.
// Inputs lists every value that the layer reads. A node may emit several layers.
func (b *Builder) Emit(layer Layer, width int, inputs ...*Value) *Value {
	return b.emit(layer, Features, inputs[0].ir.Axis, width, inputs)
}

// EmitOn is Emit for a layer whose rows follow another axis than its first input's.
func (b *Builder) EmitOn(axis Axis, layer Layer, width int, inputs ...*Value) *Value {
	return b.emit(layer, Features, axis.index, width, inputs)
}

func (b *Builder) emit(layer Layer, kind Kind, axis, width int, inputs []*Value) *Value {
	g, first := b.assembly.graph, inputs[0]
	v := g.add(&Value{
		ir:       engine.Value{Name: b.name, Kind: engine.Kind(kind), Width: width, Axis: axis, Origin: first.ir.Origin},
		foreseen: map[int]string{},
	})
	stepwise, says := layer.(StepwiseLayer)
	readsOthersWhole, resizes := says && !stepwise.Stepwise(), axis != first.ir.Axis
	for _, in := range inputs {
		maps.Copy(v.foreseen, in.foreseen)
		if in.ir.Shifted && (readsOthersWhole && in != first || resizes && in.ir.Axis != axis) {
			v.foreseen[in.ir.Axis] = b.owner
		}
		// A stepwise layer joins its inputs row by row, whichever of them gives the axis.
		joined := says && !readsOthersWhole && !resizes && v.ir.Sequence
		v.ir.Shifted = v.ir.Shifted || in.ir.Shifted && (in.ir.Axis == axis || joined)
	}
	g.calls = append(g.calls, call{layer: layer, inputs: slices.Clone(inputs), params: b.params, output: v, node: b.owner})
	b.params = nil
	return v
}

// Previous returns ids moved one position later, after a start symbol: the field's own, or else
// one more class. Decoding feeds its outputs back in here.
func (b *Builder) Previous(ids *Value) (*Value, error) {
	if ids.Kind() != IDs || ids.ir.Shifted || !ids.ir.Field.Sequence {
		return nil, fmt.Errorf("only a data field that is a sequence of class ids can be shifted, and %q is not one", ids.Name())
	}
	if ids.ir.Width == 0 {
		return nil, fmt.Errorf("the data does not say how many classes field %q has: give it a vocabulary under map", ids.Name())
	}
	v := *ids
	v.ir.Name, v.ir.Shifted = b.name, true
	start, ok := ids.ir.Field.StartID()
	if !ok {
		start = int32(v.Width())
		v.ir.Width++
	}
	g := b.assembly.graph
	g.ir.Inputs = append(g.ir.Inputs, &engine.Input{Value: &g.add(&v).ir, Start: start, Classes: ids.Width()})
	return &v, nil
}
