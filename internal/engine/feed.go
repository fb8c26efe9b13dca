package engine

import (
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// Feed is a batch as the graph takes it: checked, without padding, and in two blocks that upload
// with one copy each. Its memory is reused from batch to batch.
type Feed struct {
	graph    *Graph
	part     *Subgraph
	examples int
	axes     []packedAxis
	// starts gives where each of the graph's inputs begins, in ints or in floats.
	starts []int
	ints   []int32
	floats []float32
	// scratch holds the lengths of the axis that is being packed.
	scratch []int32
}

// packedAxis locates a kernel.Layout's arrays in a block of ints: starts, lengths, sequence, position.
type packedAxis struct {
	offset, sequences, rows, longest int
}

// NewFeed returns an empty feed for all of the graph.
func (g *Graph) NewFeed() *Feed { return g.whole.NewFeed() }

// NewFeed returns an empty feed that takes only the subgraph's Fields. On the axes that
// the subgraph does not use, every example has length 0.
func (s *Subgraph) NewFeed() *Feed {
	g := s.graph
	return &Feed{graph: g, part: s, axes: make([]packedAxis, len(g.Axes)), starts: make([]int, len(g.Inputs))}
}

// Examples returns the number of examples.
func (f *Feed) Examples() int { return f.examples }

// AddCounts adds to counts the batch's part of what each loss is divided by.
func (f *Feed) AddCounts(counts []int64) {
	for i, l := range f.graph.Objectives {
		counts[i] += int64(f.axes[l.Value.Axis].rows)
	}
}

// AddTokens adds to tokens the rows of each loss's target.
func (f *Feed) AddTokens(tokens []int64) {
	for i, l := range f.graph.Objectives {
		tokens[i] += int64(f.axes[l.Target.Axis].rows)
	}
}

// Lengths returns each example's rows in v, sharing the feed's memory.
func (f *Feed) Lengths(v *Value) []int32 { return f.lengths(v.Axis) }

// Pack replaces the feed's content with batch, whose fields the graph Accepts. It keeps no reference to it.
func (f *Feed) Pack(batch *pipe.Batch) error {
	f.examples, f.ints, f.floats = batch.Len(), f.ints[:0], f.floats[:0]
	if f.ints == nil {
		f.reserve(batch)
	}
	f.packAxes(batch)
	for i, in := range f.graph.Inputs {
		if !f.holds(in) {
			continue
		}
		column := batch.Column(in.Value.Field.Name)
		if len(column.Nulls) > 0 {
			return exampleError(batch, column.Nulls[0].Row, column.Name, "a value is missing (null): fill it in or filter the example out")
		}
		for row, steps := range column.Lengths {
			if err := in.checkSteps(steps); err != nil {
				return exampleError(batch, row, column.Name, err.Error())
			}
		}
		var err error
		if in.Value.Kind == IDs {
			f.starts[i] = len(f.ints)
			err = f.packIDs(batch, column, in)
		} else {
			f.starts[i] = len(f.floats)
			err = f.packFeatures(batch, column)
		}
		if err != nil {
			return err
		}
	}
	return f.check(batch)
}

// reserve makes room for whatever batch has room for, which in training is the plan's largest.
func (f *Feed) reserve(batch *pipe.Batch) {
	examples := cap(batch.IDs)
	rowsOn := func(axis int) int {
		if field := f.graph.Axes[axis].Field; field != nil {
			column := batch.Column(field.Name)
			return cap(column.Data) / max(column.StepBytes(), 1)
		}
		return examples
	}
	ints, floats := 2*examples*len(f.axes), 0
	for axis, used := range f.part.spans {
		if used {
			ints += 2 * rowsOn(axis)
		}
	}
	for _, in := range f.part.inputs {
		if v := in.Value; v.Kind == IDs {
			ints += rowsOn(v.Axis)
		} else {
			floats += rowsOn(v.Axis) * v.Width
		}
	}
	f.ints, f.floats, f.scratch = make([]int32, 0, ints), make([]float32, 0, floats), make([]int32, examples)
}

func (f *Feed) holds(in *Input) bool { return f.part.needs[in.Value.Index] }

func (f *Feed) serves(part *Subgraph) error {
	for _, in := range part.inputs {
		if !f.holds(in) {
			return fmt.Errorf("the feed lacks the field %q: pack one from this subgraph's NewFeed", in.Value.Field.Name)
		}
	}
	return nil
}

func (f *Feed) packAxes(batch *pipe.Batch) {
	f.scratch = slices.Grow(f.scratch[:0], f.examples)[:f.examples]
	for axis, used := range f.part.spans {
		clear(f.scratch)
		for row := 0; used && row < f.examples; row++ {
			f.scratch[row] = int32(Example{f.graph, batch, row}.lengthOn(axis))
		}
		f.ints, f.axes[axis] = appendAxis(f.ints, f.scratch)
	}
}

func appendAxis(ints, lengths []int32) ([]int32, packedAxis) {
	axis := packedAxis{offset: len(ints), sequences: len(lengths)}
	for _, n := range lengths {
		ints = append(ints, int32(axis.rows))
		axis.rows += int(n)
		axis.longest = max(axis.longest, int(n))
	}
	ints = append(ints, lengths...)
	for sequence, n := range lengths {
		for range n {
			ints = append(ints, int32(sequence))
		}
	}
	for _, n := range lengths {
		for position := range n {
			ints = append(ints, position)
		}
	}
	return ints, axis
}

func (f *Feed) lengths(axis int) []int32 {
	a := f.axes[axis]
	return f.ints[a.offset+a.sequences:][:a.sequences]
}

func (f *Feed) rowStarts(axis int) []int32 {
	a := f.axes[axis]
	return f.ints[a.offset:][:a.sequences]
}

func (f *Feed) packIDs(batch *pipe.Batch, column *pipe.Column, in *Input) error {
	for row := range batch.Len() {
		previous := in.Start
		for position := range int(column.Lengths[row]) {
			id := idAt(column, row, position)
			if err := in.checkID(id, position); err != nil {
				return exampleError(batch, row, column.Name, err.Error())
			}
			if in.Start < 0 {
				f.ints = append(f.ints, int32(id))
			} else {
				f.ints, previous = append(f.ints, previous), int32(id)
			}
		}
	}
	return nil
}

func (f *Feed) packFeatures(batch *pipe.Batch, column *pipe.Column) error {
	for row := range batch.Len() {
		from := len(f.floats)
		f.floats = pipe.AppendRow(f.floats, column, row)
		if at := slices.IndexFunc(f.floats[from:], func(x float32) bool { return x*0 != 0 }); at >= 0 {
			return exampleError(batch, row, column.Name, fmt.Sprintf(
				"the value at position %d is %v as float32: mend the data or filter the example out", at/column.StepSize(), f.floats[from+at]))
		}
	}
	return nil
}

// idAt returns value i of a row, whatever the column's integer type.
func idAt(c *pipe.Column, row, i int) int64 {
	switch c.Type {
	case pipe.Int32:
		return int64(pipe.RowValues[int32](c, row)[i])
	case pipe.Int64:
		return pipe.RowValues[int64](c, row)[i]
	case pipe.Int16:
		return int64(pipe.RowValues[int16](c, row)[i])
	case pipe.Int8:
		return int64(pipe.RowValues[int8](c, row)[i])
	case pipe.Uint16:
		return int64(pipe.RowValues[uint16](c, row)[i])
	case pipe.Uint32:
		return int64(pipe.RowValues[uint32](c, row)[i])
	case pipe.Uint64:
		return int64(pipe.RowValues[uint64](c, row)[i])
	default:
		return int64(c.Row(row)[i])
	}
}

func (f *Feed) check(batch *pipe.Batch) error {
	for row := range f.examples {
		for _, al := range f.part.alignments {
			if err := al.compare(int(f.Lengths(al.A)[row]), int(f.Lengths(al.B)[row])); err != nil {
				return al.Blame(fmt.Errorf("in example %q, %w", batch.Tags.At(row), err))
			}
		}
		if field, err := f.part.runChecks(Example{f.graph, batch, row}); err != nil {
			return exampleError(batch, row, field, err.Error())
		}
	}
	return nil
}

func exampleError(batch *pipe.Batch, row int, field, cause string) error {
	return fmt.Errorf("example %q, field %q: %s", batch.Tags.At(row), field, cause)
}

// IDs returns the ids of one example in a field of class ids that the graph reads, sharing the feed's memory.
func (f *Feed) IDs(field string, example int) []int32 {
	for i, in := range f.graph.Inputs {
		if in.Value.Name == field && in.Value.Kind == IDs && f.holds(in) {
			axis := in.Value.Axis
			return f.ints[f.starts[i]+int(f.rowStarts(axis)[example]):][:f.lengths(axis)[example]]
		}
	}
	return nil
}
