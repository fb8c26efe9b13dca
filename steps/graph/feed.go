package graph

import (
	"fmt"
	"math"
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// Feed is a batch as the graph takes it: checked, without padding, and in two blocks that upload
// with one copy each. Its memory is reused from batch to batch.
type Feed struct {
	graph    *Graph
	examples int
	axes     []packedAxis
	// starts gives where each of the graph's inputs begins, in ints or in floats.
	starts []int
	ints   []int32
	floats []float32
}

// packedAxis locates a kernel.Layout's arrays in a block of ints: starts, lengths, sequence, position.
type packedAxis struct {
	offset, sequences, rows, longest int
}

// NewFeed returns an empty feed.
func (g *Graph) NewFeed() *Feed {
	return &Feed{graph: g, axes: make([]packedAxis, len(g.axes)), starts: make([]int, len(g.inputs))}
}

// Examples returns the number of examples.
func (f *Feed) Examples() int { return f.examples }

// AddCounts adds the number of rows that each loss sums over to counts.
func (f *Feed) AddCounts(counts []int64) {
	for i, l := range f.graph.losses {
		counts[i] += int64(f.axes[l.value.axis].rows)
	}
}

// Pack replaces the feed's content with batch, whose fields the graph Accepts. It keeps no reference to it.
func (f *Feed) Pack(batch *pipe.Batch) error {
	g := f.graph
	f.examples, f.ints, f.floats = batch.Len(), f.ints[:0], f.floats[:0]
	clear(f.axes)
	packed := 0
	for i, in := range g.inputs {
		column := batch.Column(in.value.field.Name)
		if len(column.Nulls) > 0 {
			return exampleError(batch, column.Nulls[0].Row, column, "a value is missing (null): fill it in or filter the example out")
		}
		// Axes are numbered in the order of the inputs that first use them.
		if in.value.axis == packed {
			f.ints, f.axes[packed] = appendAxis(f.ints, column.Lengths)
			packed++
		}
		var err error
		if in.value.kind == IDs {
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
	return f.checkAlignments(batch)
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

func (f *Feed) packIDs(batch *pipe.Batch, column *pipe.Column, in *input) error {
	limit := int64(math.MaxInt32)
	if in.classes > 0 {
		limit = int64(in.classes)
	}
	for row := range batch.Len() {
		previous := in.start
		for position := range int(column.Lengths[row]) {
			id := numberAt[int64](column, row, position)
			if id < 0 || id >= limit {
				return exampleError(batch, row, column, fmt.Sprintf(
					"label %d at position %d is outside 0 to %d: mend the data, or give the field or the node more classes", id, position, limit-1))
			}
			if in.start < 0 {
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
		if column.Type == pipe.Float32 {
			f.floats = append(f.floats, pipe.RowValues[float32](column, row)...)
		} else {
			for i := range int(column.Lengths[row]) * column.StepSize() {
				f.floats = append(f.floats, numberAt[float32](column, row, i))
			}
		}
		if at := slices.IndexFunc(f.floats[from:], func(x float32) bool { return x*0 != 0 }); at >= 0 {
			return exampleError(batch, row, column, fmt.Sprintf(
				"the value at position %d is %v as float32: mend the data or filter the example out", at/column.StepSize(), f.floats[from+at]))
		}
	}
	return nil
}

// numberAt returns value i of a row, whatever the column's numeric type.
func numberAt[T int64 | float32](c *pipe.Column, row, i int) T {
	switch c.Type {
	case pipe.Int32:
		return T(pipe.RowValues[int32](c, row)[i])
	case pipe.Int64:
		return T(pipe.RowValues[int64](c, row)[i])
	case pipe.Int16:
		return T(pipe.RowValues[int16](c, row)[i])
	case pipe.Int8:
		return T(pipe.RowValues[int8](c, row)[i])
	case pipe.Uint16:
		return T(pipe.RowValues[uint16](c, row)[i])
	case pipe.Uint32:
		return T(pipe.RowValues[uint32](c, row)[i])
	case pipe.Uint64:
		return T(pipe.RowValues[uint64](c, row)[i])
	case pipe.Float64:
		return T(pipe.RowValues[float64](c, row)[i])
	default:
		return T(c.Row(row)[i])
	}
}

func (f *Feed) checkAlignments(batch *pipe.Batch) error {
	for _, al := range f.graph.alignments {
		a, b := f.lengths(al.a.axis), f.lengths(al.b.axis)
		for row := range a {
			if a[row] != b[row] {
				return &Error{Node: al.node, Part: al.node, Err: fmt.Errorf(
					"in example %q, %q has %d positions (as %s) and %q has %d (as %s): they must match one to one, so check the node's inputs",
					batch.Tags.At(row), al.a.name, a[row], al.a.axisName, al.b.name, b[row], al.b.axisName)}
			}
		}
	}
	return nil
}

func exampleError(batch *pipe.Batch, row int, column *pipe.Column, cause string) error {
	return fmt.Errorf("example %q, field %q: %s", batch.Tags.At(row), column.Name, cause)
}

// IDs returns the ids of one example in a field of class ids that the graph reads, sharing the feed's memory.
func (f *Feed) IDs(field string, example int) []int32 {
	for i, in := range f.graph.inputs {
		if in.value.name == field && in.value.kind == IDs {
			axis := in.value.axis
			return f.ints[f.starts[i]+int(f.rowStarts(axis)[example]):][:f.lengths(axis)[example]]
		}
	}
	return nil
}
