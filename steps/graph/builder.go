package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gopipe/gopipe/internal/suggest"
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
	return v, nil
}

// Input is Value for an input that must be of one kind.
func (b *Builder) Input(key, name string, kind Kind) (*Value, error) {
	v, err := b.Value(key, name)
	if err != nil || v.kind == kind {
		return v, err
	}
	fix := "name another node or field"
	if v.kind == IDs && kind == Features {
		fix = "put an embed node between them"
	}
	return nil, b.Errorf(key, "%s needs %v, but %q is %v: %s", key, kind, name, v.kind, fix)
}

// Size is a number, or the name of a data field or vocabulary whose number of classes is meant.
type Size string

// Dim returns n as a Size.
func Dim(n int) Size { return Size(strconv.Itoa(n)) }

// UnmarshalText accepts a number or a name.
func (s *Size) UnmarshalText(text []byte) error {
	*s = Size(text)
	return nil
}

// largestSize keeps products of two sizes within an int.
const largestSize = 1 << 30

// Size returns the positive number that size, which the setting key gave, stands for.
func (b *Builder) Size(key string, size Size) (int, error) {
	name := string(size)
	if name == "" {
		return 0, b.Errorf(key, "%q is missing: give a number, or the name of a vocabulary", key)
	}
	if n, err := strconv.ParseFloat(name, 64); err == nil {
		if n < 1 || n > largestSize || n != float64(int(n)) {
			return 0, b.Errorf(key, "%s is %s: give a whole number from 1 to %d", key, name, largestSize)
		}
		return int(n), nil
	}
	sizes := map[string]int{}
	for other, n := range b.assembly.sizes {
		sizes[other] = n
	}
	for _, f := range b.assembly.graph.fields {
		if f.Classes > 0 {
			sizes[f.Name] = f.Classes
		}
	}
	if n := sizes[name]; n > 0 {
		return n, nil
	}
	var known []string
	for other := range sizes {
		known = append(known, other)
	}
	return 0, b.Errorf(key, "%s %q is no number, vocabulary or field of class ids: %s", key, name, suggest.Fix(name, known))
}

// Add declares a node inside this one, and returns the full name by which others can read it.
// A block adds its parts, then returns the Value of the last.
func (b *Builder) Add(name string, op Op) string {
	full := b.name + "." + name
	if err := b.assembly.declare(full, b.owner, op); err != nil && b.err == nil {
		b.err = err
	}
	return full
}

// mostParams refuses a mistyped size before it is allocated; kernels index with 32 bits.
const mostParams = 1<<31 - 1

// Param declares a parameter of the layer that this node emits next.
func (b *Builder) Param(name string, init Init, shape ...int) *Param {
	p := &Param{name: b.name + "." + name, owner: b.owner, shape: slices.Clone(shape), init: init}
	if p.Len() > mostParams && b.err == nil {
		b.err = fmt.Errorf("parameter %q would have shape %v, which is over %d elements: lower the node's sizes", name, shape, mostParams)
	}
	b.params = append(b.params, p)
	b.assembly.graph.params = append(b.assembly.graph.params, p)
	return p
}

// Emit adds a layer that computes features of the given width, with the rows of its first input.
// Inputs lists every value that the layer reads. A node may emit several layers.
func (b *Builder) Emit(layer Layer, width int, inputs ...*Value) *Value {
	return b.emit(layer, Features, width, inputs)
}

// EmitLoss makes layer compute a loss, summed over the rows of its first input. The step's loss
// is that sum divided by the rows of all batches on all ranks; weight scales its gradient.
func (b *Builder) EmitLoss(layer Layer, weight float32, inputs ...*Value) *Value {
	v := b.emit(layer, Loss, 0, inputs)
	if node, ok := v.foreseen[v.axis]; ok && b.err == nil {
		b.err = fmt.Errorf("its scores see the targets that they are to predict, since node %q attends to all of what comes from shift_right: "+
			"give that node another memory", node)
	}
	b.assembly.graph.losses = append(b.assembly.graph.losses, loss{v, weight})
	return v
}

func (b *Builder) emit(layer Layer, kind Kind, width int, inputs []*Value) *Value {
	g, rows := b.assembly.graph, inputs[0]
	v := g.add(&Value{name: b.name, kind: kind, width: width, axis: rows.axis, axisName: rows.axisName, learned: len(b.params) > 0})
	stepwise, says := layer.(StepwiseLayer)
	looksAhead := says && !stepwise.Stepwise()
	v.foreseen = map[int]string{}
	for _, in := range inputs {
		maps.Copy(v.foreseen, in.foreseen)
		if looksAhead && in.shifted && in != rows {
			v.foreseen[in.axis] = b.owner
		}
		v.learned = v.learned || in.learned
		v.shifted = v.shifted || in.shifted && in.axis == v.axis
	}
	g.calls = append(g.calls, call{layer: layer, inputs: slices.Clone(inputs), params: b.params, output: v})
	b.params = nil
	return v
}

// Previous returns ids moved one position later, after a start symbol: the field's own, or else
// one more class. Decoding feeds its outputs back in here.
func (b *Builder) Previous(ids *Value) (*Value, error) {
	if ids.kind != IDs || ids.shifted || !ids.field.Sequence {
		return nil, fmt.Errorf("only a data field that is a sequence of class ids can be shifted, and %q is not one", ids.name)
	}
	if ids.width == 0 {
		return nil, fmt.Errorf("the data does not say how many classes field %q has: give it a vocabulary under map", ids.name)
	}
	v := *ids
	v.name, v.shifted = b.name, true
	start, ok := ids.field.StartID()
	if !ok {
		start = int32(v.width)
		v.width++
	}
	g := b.assembly.graph
	g.inputs = append(g.inputs, &input{value: g.add(&v), start: start, classes: ids.width})
	return &v, nil
}

// Limit makes every batch be checked for ids that are not below classes.
func (b *Builder) Limit(ids *Value, classes int) {
	for _, in := range b.assembly.graph.inputs {
		if in.value == ids && (in.classes == 0 || classes < in.classes) {
			in.classes = classes
		}
	}
}

// Align makes every batch be checked for an example in which x and y differ in length.
func (b *Builder) Align(x, y *Value) {
	if g := b.assembly.graph; x.axis != y.axis {
		g.alignments = append(g.alignments, alignment{b.owner, x, y})
	}
}
