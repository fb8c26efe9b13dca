package pipe

import (
	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/sharding"
)

// extent is the largest of some batches in each respect. Training sizes its buffers by it, so that no step grows them.
type extent struct {
	rows int
	// steps gives each field's in a batch, with the padding, and width in an example.
	steps, width []int
}

// mostSurveyed is how many entries of a plan stand for all of it.
const mostSurveyed = 1 << 18

// survey returns the extent of a rank's batches, which of a long epoch are a sample.
func survey(index *sharding.Index, schedule *sharding.Schedule) *extent {
	largest := &extent{steps: make([]int, len(index.Fields)), width: make([]int, len(index.Fields))}
	var batches []sharding.Batch
	for step := 1; step <= schedule.Steps(); step += 1 + index.Len/mostSurveyed {
		batches = schedule.AppendStep(batches[:0], step)
		for _, batch := range batches {
			largest.rows = max(largest.rows, len(batch.Entries))
			for i, field := range index.Fields {
				width := longest(field.Values, batch.Entries)
				largest.steps[i], largest.width[i] = max(largest.steps[i], len(batch.Entries)*width), max(largest.width[i], width)
			}
		}
	}
	return largest
}

func longest(lengths []int32, entries []uint32) (steps int) {
	if lengths == nil {
		return 1
	}
	for _, entry := range entries {
		steps = max(steps, int(lengths[entry]))
	}
	return steps
}

// scaleFrom compares the extent with a batch that is not empty.
func (e *extent) scaleFrom(batch *Batch) room.Scale {
	var mostValues, mostInRow, inRow int
	for i := range batch.Columns {
		if column := &batch.Columns[i]; column.Sequence {
			size := column.StepSize()
			mostValues, mostInRow, inRow = mostValues+e.steps[i]*size, mostInRow+e.width[i]*size, inRow+column.Width*size
		}
	}
	ratio := func(a, b int) float64 { return max(float64(a)/float64(max(b, 1)), 1) }
	return room.Scale{Rows: e.rows, Content: ratio(mostValues, batch.Len()*inRow), PerRow: ratio(e.rows, batch.Len()), Longest: ratio(mostInRow, inRow)}
}

// reserve sizes what has just had its first read: the batch, the workspace, or both.
func (e *extent) reserve(batch *lentBatch, w *workspace) {
	if e == nil || batch.Len() == 0 || batch.reserved && w.reserved {
		return
	}
	scale := e.scaleFrom(&batch.Batch)
	if !batch.reserved {
		batch.IDs = room.For(batch.IDs, scale.Rows)
		batch.Tags.reserve(scale.PerRow)
		for i := range batch.Columns {
			batch.Columns[i].reserve(scale, float64(e.steps[i]))
		}
	}
	if !w.reserved {
		w.reserve(scale)
	}
	batch.reserved, w.reserved = true, true
}

func (w *workspace) reserve(scale room.Scale) {
	scale.Batch = func(inner room.Shelved) {
		batch := inner.(*Batch)
		batch.IDs = room.For(batch.IDs, scale.Rows)
		batch.Tags.reserve(scale.PerRow)
		reserveUnplanned(batch.Columns, scale)
		reserveScratch(room.Kept(batch), scale)
	}
	scale.Batch(&w.raw)
	reserveUnplanned(w.derived, scale)
	rows := &w.rows
	rows.examples, rows.chunks = room.For(rows.examples, scale.Rows), room.For(rows.chunks, scale.Rows)
	rows.counts = room.For(rows.counts, len(w.derived))
	reserveScratch(rows.scratch, scale)
}

// reserveUnplanned takes columns whose lengths the plan does not know to grow as the batch does.
func reserveUnplanned(columns []Column, scale room.Scale) {
	for i := range columns {
		switch c := &columns[i]; {
		case len(c.Lengths) == 0: // It is written in another's memory, or not at all.
		case c.Sequence:
			c.reserve(scale, float64(len(c.Lengths)*c.Width)*scale.Content)
		default:
			c.reserve(scale, float64(scale.Rows))
		}
	}
}

func reserveScratch(all []any, scale room.Scale) {
	for _, scratch := range all {
		if scratch, ok := scratch.(room.Reserver); ok {
			scratch.Reserve(scale)
		}
	}
}

// labelBytes is a guess at the text that an id stands for.
const labelBytes = 8

func (c *Column) reserve(scale room.Scale, steps float64) {
	c.Lengths = room.For(c.Lengths, scale.Rows)
	if c.Type == String {
		// The index has no lengths of strings, which may be labels or whole sentences.
		c.firstText = room.For(c.firstText, scale.Rows)
		c.Text.reserve(max(scale.PerRow, scale.Content))
		return
	}
	if size := room.Bytes(steps * float64(c.StepBytes())); size > cap(c.Data) {
		c.Data = append(alignedBytes(size)[:0], c.Data...)
	}
	if o := &c.originals; len(c.Labels) > 0 {
		o.rows, o.texts.ends = room.For(o.rows, scale.Rows), room.For(o.texts.ends, scale.Rows)
		o.texts.bytes = room.For(o.texts.bytes, int(steps)*labelBytes)
	}
}

func (s *Strings) reserve(factor float64) {
	s.bytes, s.ends = room.Times(s.bytes, factor), room.Times(s.ends, factor)
}
