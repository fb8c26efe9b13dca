package engine

import (
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/keyed"
)

// Weights is a model's parameters in flat buffers of graph.Graph.FlatLen elements.
type Weights struct {
	// Master is float32.
	Master device.Buffer
	// Rounded is a copy in the 16-bit type that the model computes in, or none for float32.
	Rounded device.Buffer
}

// Precision returns the type of the activations.
func (w Weights) Precision() device.DType {
	if w.Rounded.IsNone() {
		return device.Float32
	}
	return w.Rounded.Type()
}

// Round queues bringing Rounded up to date with Master.
func (w Weights) Round(stream device.Stream) {
	if !w.Rounded.IsNone() {
		device.Launch(stream, kernel.Convert{Dst: w.Rounded, Src: w.Master, Scale: 1})
	}
}

// Model runs a graph on one stream, for one goroutine at a time. Its methods only queue work;
// failures stick to the stream.
type Model struct {
	pass     Pass
	uploader *uploader
	slot     *uploadSlot
}

// NewModel prepares dev to run g on stream with activations of the given float type.
func NewModel(g *Graph, dev device.Device, stream device.Stream, precision device.DType) (*Model, error) {
	if !dev.Supports(device.Kernel{Name: kernel.Linear{}.Kernel().Name, Type: precision}) {
		return nil, fmt.Errorf("%s does not compute in %v: set train.precision to float32, or use a GPU", dev.Name(), precision)
	}
	uploader, err := newUploader(dev)
	if err != nil {
		return nil, err
	}
	return &Model{uploader: uploader, pass: Pass{
		Graph: g, Stream: stream, Pool: device.NewPool(dev, stream), Tables: device.NewPool(dev, stream), Precision: precision,
		Layouts:    make([]kernel.Layout, len(g.Axes)),
		Values:     make([]ValueState, len(g.Values)),
		prefetcher: newPrefetcher(g, stream),
	}}, nil
}

// Gradient says where and how Accumulate adds a batch's gradient.
type Gradient struct {
	// Sum has Graph.GradientLen float32 elements: TrainedLen for the parameters, one for each loss, then the Statistics.
	Sum device.Buffer
	// Counts gives the sum of Feed.AddCounts over all batches that will be added to Sum, on any rank.
	Counts []int64
	// LossScale is one float32 that multiplies the gradient, or none.
	LossScale device.Buffer
	// Seed, Step and Batch, the batch's place within the job's step, key the dropout.
	Seed        uint64
	Step, Batch int
	// Finished, unless nil, is told during the backward pass that Sum[:n] has all of this batch.
	Finished func(n int)
}

// Accumulate adds the gradient of the batch's share of the mean losses, and that share itself, to into.Sum.
func (m *Model) Accumulate(weights Weights, feed *Feed, into Gradient) {
	p := &m.pass
	if !m.begin(weights, feed) {
		return
	}
	defer m.end()
	p.Training, p.Gradient, p.Losses = true, into, into.Sum.Slice(p.Graph.TrainedLen, p.Graph.TrainedLen+len(p.Graph.Objectives))
	p.Randomness = keyed.Key(into.Seed).Named("dropout").With(uint64(into.Step)).With(uint64(into.Batch))
	program := p.Graph.training.program
	p.forward(program)
	for i := range slices.Backward(program.calls) {
		p.prefetch(program.calls, i, true)
		p.backward(program, &program.calls[i])
		if into.Finished != nil {
			into.Finished(program.finished[i])
		}
	}
}

// Score adds the batch's losses, each summed over its rows and without dropout, to the float32 losses.
func (m *Model) Score(weights Weights, feed *Feed, losses device.Buffer) {
	if m.begin(weights, feed) {
		m.pass.Losses = losses
		m.pass.forward(m.pass.Graph.training.program)
		m.end()
	}
}

// Forward computes the values of part without dropout, and lends them to use, which reads Pass.Data
// and queues work on Pass.Stream. It returns the stream's failure so far.
func (m *Model) Forward(weights Weights, feed *Feed, part *Subgraph, use func(*Pass)) error {
	if err := feed.serves(part); err != nil {
		return err
	}
	if m.begin(weights, feed) {
		defer m.end()
		m.pass.forward(part.program)
		use(&m.pass)
	}
	return m.pass.Stream.Err()
}

// Observer hears of each layer's launches, on the model's goroutine. Layers that are fused count as the last of them.
type Observer interface {
	// Begin comes before the launches of part, which is the user's node or lies within it.
	Begin(node, part string, backward bool)
	End()
}

// Observe sets the model's observer; nil is none.
func (m *Model) Observe(o Observer) { m.pass.observer = o }

// begin makes the feed's inputs available, and reports whether the stream still works.
func (m *Model) begin(weights Weights, feed *Feed) bool {
	p := &m.pass
	if m.slot = m.uploader.upload(feed, p.Stream); m.slot == nil {
		return false
	}
	p.Weights, p.Training = weights, false
	for axis := range p.Layouts {
		p.Layouts[axis] = feed.axes[axis].layout(m.slot.ints)
	}
	for i, in := range p.Graph.Inputs {
		if !feed.holds(in) {
			continue
		}
		v, start := in.Value, feed.starts[i]
		state := &p.Values[v.Index]
		if v.Kind == IDs {
			state.Data = m.slot.ints.Slice(start, start+p.Rows(v))
			continue
		}
		state.Data = m.slot.floats.Slice(start, start+p.Rows(v)*v.Width)
		if p.Precision != device.Float32 {
			rounded := p.Like(v)
			device.Launch(p.Stream, kernel.Convert{Dst: rounded, Src: state.Data, Scale: 1})
			state.Data, state.pooled = rounded, true
		}
	}
	return true
}

func (m *Model) end() {
	for _, v := range m.pass.Graph.Values {
		m.pass.release(v)
	}
	m.pass.Stream.Record(m.slot.consumed)
}

// Trim gives the device back the memory that earlier batches needed.
func (m *Model) Trim() { m.pass.Pool.Release() }
