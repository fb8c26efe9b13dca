package graph

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// Stepper generates the sequences of one batch a position at a time. Between Begin and End,
// nothing else may use its model.
type Stepper struct {
	model   *Model
	decoder *Decoder
	feed    *Feed

	position int
	// historyStarts gives each example's first row in a history, of historyRows in all.
	historyStarts []int32
	historyRows   int
	histories     map[*Value]device.Buffer
	// history is the layout of the positions so far, and newest the rows that this step fills.
	history kernel.Layout
	newest  device.Buffer

	host     []int32
	uploaded device.Buffer
}

// NewStepper returns a stepper for d, which comes from the model's graph.
func (m *Model) NewStepper(d *Decoder) *Stepper {
	return &Stepper{model: m, decoder: d, histories: map[*Value]device.Buffer{}}
}

// Begin computes all that does not depend on the generated ids. Example i will take part in at
// most limits[i] steps. Unless Begin returns the stream's failure, the caller calls End.
func (s *Stepper) Begin(weights Weights, feed *Feed, limits []int32) error {
	p := &s.model.pass
	if !s.model.begin(weights, feed) {
		return p.stream.Err()
	}
	p.forward(s.decoder.once)
	p.decoding = s
	s.feed, s.position, s.historyStarts, s.historyRows = feed, -1, s.historyStarts[:0], 0
	for _, limit := range limits {
		s.historyStarts = append(s.historyStarts, int32(s.historyRows))
		s.historyRows += int(limit)
	}
	return nil
}

// Step returns the scores of the next position, a row for each of examples, which lists those
// still growing. Previous gives the id that each one chose last; the first step ignores it.
// The scores last until the next Step or End.
func (s *Stepper) Step(examples, previous []int32) device.Buffer {
	p := &s.model.pass
	s.position++
	p.release(s.decoder.scores)
	s.upload(examples, previous)
	p.forward(s.decoder.stepwise)
	return p.Data(s.decoder.scores)
}

// upload sends this step's ids and layouts as one block of arrays, each with an element an example.
func (s *Stepper) upload(examples, previous []int32) {
	p, n, position := &s.model.pass, len(examples), int32(s.position)
	const fixedArrays = 7
	p.pool.Put(s.uploaded)
	s.uploaded = p.pool.Get(device.Int32, n*(fixedArrays+len(s.decoder.previous)+2*len(p.layouts)))
	s.host = s.host[:0]
	array := func(element func(i int, example int32) int32) device.Buffer {
		for i, example := range examples {
			s.host = append(s.host, element(i, example))
		}
		return s.uploaded.Slice(len(s.host)-n, len(s.host))
	}
	for axis := range p.layouts {
		starts, lengths := s.feed.rowStarts(axis), s.feed.lengths(axis)
		p.layouts[axis] = kernel.Layout{
			Sequences: n, Rows: s.feed.axes[axis].rows, Longest: s.feed.axes[axis].longest,
			Starts:  array(func(_ int, example int32) int32 { return starts[example] }),
			Lengths: array(func(_ int, example int32) int32 { return lengths[example] }),
		}
	}
	p.layouts[s.decoder.scores.axis] = kernel.Layout{
		Sequences: n, Rows: n, Longest: 1,
		Starts:   array(func(i int, _ int32) int32 { return int32(i) }),
		Lengths:  array(func(int, int32) int32 { return 1 }),
		Sequence: array(func(i int, _ int32) int32 { return int32(i) }),
		Position: array(func(int, int32) int32 { return position }),
	}
	s.history = kernel.Layout{
		Sequences: n, Rows: s.historyRows, Longest: s.position + 1,
		Starts:  array(func(_ int, example int32) int32 { return s.historyStarts[example] }),
		Lengths: array(func(int, int32) int32 { return position + 1 }),
	}
	s.newest = array(func(_ int, example int32) int32 { return s.historyStarts[example] + position })
	for _, in := range s.decoder.previous {
		p.values[in.value.index].data = array(func(i int, _ int32) int32 {
			if position == 0 {
				return in.start
			}
			return previous[i]
		})
	}
	p.stream.Upload(s.uploaded, device.Bytes(s.host))
}

// End releases the batch's memory.
func (s *Stepper) End() {
	p := &s.model.pass
	for _, history := range s.histories {
		p.pool.Put(history)
	}
	clear(s.histories)
	p.pool.Put(s.uploaded)
	s.uploaded, p.decoding = device.Buffer{}, nil
	s.model.end()
}

// History returns cols columns of an input with the layer's own rows, at all positions so far,
// and their layout. Outside decoding that is rows itself. While decoding, rows holds only the
// newest position, which History adds to the ones that it has kept for this layer.
func (p *Pass) History(rows kernel.Strided, cols int) (kernel.Strided, kernel.Layout) {
	s := p.decoding
	if s == nil {
		return rows, p.Layout(p.output)
	}
	if s.histories[p.output].IsNone() {
		s.histories[p.output] = p.pool.Get(p.precision, s.historyRows*cols)
	}
	history := kernel.Strided{Data: s.histories[p.output], Stride: cols}
	device.Launch(p.stream, kernel.CopyRows{Dst: history, Src: rows, To: s.newest, Rows: p.Rows(p.output), Cols: cols})
	return history, s.history
}
