package pipe

import (
	"github.com/gopipe/gopipe/pipe/internal/room"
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
	mostValues, mostInRow, inRow := 1, 1, 1
	for i := range batch.Columns {
		column := &batch.Columns[i]
		size := column.StepSize()
		mostValues, mostInRow, inRow = mostValues+e.steps[i]*size, mostInRow+e.width[i]*size, inRow+column.Width*size
	}
	ratio := func(a, b int) float64 { return float64(a) / float64(b) }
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
	rows := &w.rows
	w.raw.IDs, rows.examples, rows.chunks = room.For(w.raw.IDs, scale.Rows), room.For(rows.examples, scale.Rows), room.For(rows.chunks, scale.Rows)
	rows.counts = room.For(rows.counts, len(w.derived))
	for _, columns := range [...][]Column{w.raw.Columns, w.derived} {
		for i := range columns {
			// A column without rows is written in the batch's memory, or not at all.
			if c := &columns[i]; len(c.Lengths) > 0 && c.Sequence {
				c.reserve(scale, float64(len(c.Lengths)*c.Width)*scale.Content)
			} else if len(c.Lengths) > 0 {
				c.reserve(scale, float64(scale.Rows))
			}
		}
	}
	for _, scratch := range rows.scratch {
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
