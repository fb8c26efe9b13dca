package engine_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cpu"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

const classes = 7

var fields = []pipe.Field{
	{Name: "source", Type: pipe.Int32, Sequence: true, Classes: classes},
	{Name: "target", Type: pipe.Int32, Sequence: true, Classes: classes},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// translator is a small encoder and decoder on the CPU.
type translator struct {
	t       *testing.T
	graph   *graph.Graph
	model   *engine.Model
	stream  device.Stream
	weights engine.Weights
	device  device.Device
}

func newTranslator(t *testing.T, dropout float32) *translator {
	return newModel(t, []graph.Node{
		{Name: "read", Op: ops.Embed{From: "source", Dim: "8", Positions: "sinusoid", Dropout: dropout}},
		{Name: "encoder", Op: ops.Transformer{From: "read", Layers: 1, Heads: 2, Activation: "gelu", Dropout: dropout}},
		{Name: "previous", Op: ops.ShiftRight{From: "target"}},
		{Name: "history", Op: ops.Embed{From: "previous", Dim: "8", Positions: "sinusoid"}},
		{Name: "decoder", Op: ops.Transformer{From: "history", Memory: "encoder", Causal: true, Layers: 2, Heads: 2, Dropout: dropout}},
		{Name: "scores", Op: ops.Linear{From: "decoder", Dim: "target"}},
		{Name: "loss", Op: ops.CrossEntropy{From: "scores", Target: "target"}},
	})
}

func newModel(t *testing.T, nodes []graph.Node) *translator {
	g, err := graph.New(nodes, fields, nil)
	check(t, err)
	return modelOf(t, g)
}

func modelOf(t *testing.T, g *graph.Graph) *translator {
	dev, err := cpu.Open(device.Options{Threads: 1})
	check(t, err)
	t.Cleanup(func() { check(t, dev.Close()) })
	stream, err := dev.NewStream()
	check(t, err)
	model, err := engine.NewModel(engine.Of(g), dev, stream, device.Float32)
	check(t, err)
	return &translator{t, g, model, stream, engine.Weights{Master: device.HostBuffer(device.Float32, g.InitialWeights(1))}, dev}
}

// lengths is an example's, in source and target; its ids follow from them.
type lengths [2]int

func (m *translator) batch(examples ...lengths) *pipe.Batch {
	var rows []pipe.Example
	var ids []int64
	for i, example := range examples {
		rng, values := rand.New(rand.NewPCG(uint64(example[0]), uint64(example[1]))), map[string]any{}
		for f, n := range example {
			sequence := make([]int32, n)
			for position := range sequence {
				sequence[position] = rng.Int32N(classes)
			}
			values[fields[f].Name] = sequence
		}
		rows, ids = append(rows, pipe.Example{Fields: values}), append(ids, int64(i))
	}
	source, err := pipe.NewMemory(fields, rows...)
	check(m.t, err)
	batch := new(pipe.Batch)
	check(m.t, source.Read(m.t.Context(), ids, batch))
	return batch
}

func (m *translator) feed(examples ...lengths) *engine.Feed {
	feed := engine.Of(m.graph).NewFeed()
	check(m.t, feed.Pack(m.batch(examples...)))
	return feed
}

func (m *translator) gradient(count int64) ([]float32, engine.Gradient) {
	sum := make([]float32, engine.Of(m.graph).GradientLen())
	return sum, engine.Gradient{Sum: device.HostBuffer(device.Float32, sum), Counts: []int64{count}}
}

func TestASteadyBatchAllocatesNothing(t *testing.T) {
	m := newTranslator(t, 0.1)
	batches, feed := []*pipe.Batch{m.batch(lengths{3, 4}, lengths{9, 2}), m.batch(lengths{20, 30})}, engine.Of(m.graph).NewFeed()
	_, into := m.gradient(36)
	into.Finished = func(int) {}
	step := func() {
		for _, batch := range batches {
			check(t, feed.Pack(batch))
			into.Step++
			m.model.Accumulate(m.weights, feed, into)
		}
	}
	for range 3 {
		step()
	}
	if allocations := testing.AllocsPerRun(10, step); allocations != 0 {
		t.Errorf("%v allocations a step", allocations)
	}
	check(t, m.stream.Sync(t.Context()))
}

func TestBatchesAddUpToTheirUnion(t *testing.T) {
	m := newTranslator(t, 0)
	examples := []lengths{{3, 4}, {0, 2}, {70, 5}, {2, 0}, {1, 1}}
	want, together := m.gradient(12)
	m.model.Accumulate(m.weights, m.feed(examples...), together)
	got, apart := m.gradient(12)
	for _, example := range examples {
		m.model.Accumulate(m.weights, m.feed(example), apart)
	}
	check(t, m.stream.Sync(t.Context()))
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= 1e-6) {
			t.Fatalf("element %d is %v from five batches, and %v from one", i, got[i], want[i])
		}
	}
}

func TestAFinishedGradientChangesNoMore(t *testing.T) {
	t.Run("plain", func(t *testing.T) { checkFinishedGradients(t, newTranslator(t, 0.1), 10) })
	// The owner of the tied weight is neither its first use nor its last.
	t.Run("tied", func(t *testing.T) {
		checkFinishedGradients(t, newModel(t, []graph.Node{
			{Name: "read", Op: ops.Embed{From: "target", Dim: "7", Tie: "middle"}},
			{Name: "first", Op: ops.Linear{From: "read", Dim: "7"}},
			{Name: "norm", Op: ops.BatchNorm{From: "first"}},
			{Name: "middle", Op: ops.Linear{From: "norm", Dim: "7"}},
			{Name: "scores", Op: ops.Linear{From: "middle", Dim: "7", Tie: "middle"}},
			{Name: "loss", Op: ops.CrossEntropy{From: "scores", Target: "target"}},
		}), 5)
	})
}

func checkFinishedGradients(t *testing.T, m *translator, leastParts int) {
	sum, into := m.gradient(6)
	var handedOver []float32
	parts := 0
	into.Finished = func(n int) {
		check(t, m.stream.Sync(t.Context()))
		if n > len(handedOver) {
			handedOver, parts = append(handedOver, sum[len(handedOver):n]...), parts+1
		}
	}
	m.model.Accumulate(m.weights, m.feed(lengths{3, 4}, lengths{5, 2}), into)
	if !slices.Equal(handedOver, sum[:engine.Of(m.graph).TrainedLen]) || parts < leastParts {
		t.Errorf("the %d parts that were called finished are not the gradient", parts)
	}
}

func TestSteppingWithCachedKeysGivesTheLossOfAWholePass(t *testing.T) {
	m := newTranslator(t, 0.1)
	// Sequences end out of order, and one outgrows the first table of sinusoids.
	examples := []lengths{{3, 2}, {5, 70}, {0, 4}, {8, 1}, {2, 9}}
	decoder, err := engine.Of(m.graph).Decoder("scores")
	check(t, err)
	feed, stepper := m.feed(examples...), m.model.NewStepper(decoder)
	check(t, stepper.Begin(m.weights, feed))
	got, before := make([]float64, len(examples)), []int32{0, 1, 2, 3, 4}
	for position := range 70 {
		var growing, parents, previous []int32
		for i, example := range examples {
			if position < example[1] {
				growing, previous = append(growing, int32(i)), append(previous, feed.IDs("target", i)[max(position-1, 0)])
				parents = append(parents, int32(slices.Index(before, int32(i))))
			}
		}
		scores := stepper.Step(parents, previous)
		before = growing
		check(t, m.stream.Sync(t.Context()))
		for row, i := range growing {
			own, sum := device.Values[float32](scores)[row*classes:][:classes], 0.0
			for _, score := range own {
				sum += math.Exp(float64(score))
			}
			got[i] += math.Log(sum) - float64(own[feed.IDs("target", int(i))[position]])
		}
	}
	stepper.End()
	for i, example := range examples {
		want := make([]float32, 1)
		m.model.Score(m.weights, m.feed(example), device.HostBuffer(device.Float32, want))
		check(t, m.stream.Sync(t.Context()))
		if !(math.Abs(got[i]/float64(want[0])-1) <= 1e-5) {
			t.Errorf("example %d: loss %v a position at a time, and %v at once", i, got[i], want[0])
		}
	}
}

// doubling is a block of 2^depth nodes.
type doubling struct {
	from  string
	depth int
}

func (d doubling) Build(b *graph.Builder) (*graph.Value, error) {
	if d.depth == 0 {
		return ops.Tanh{From: d.from}.Build(b)
	}
	return b.Value("from", b.Add("b", doubling{b.Add("a", doubling{d.from, d.depth - 1}), d.depth - 1}))
}

func TestBlocksThatMultiplyAreStopped(t *testing.T) {
	_, err := graph.New([]graph.Node{
		{Name: "read", Op: ops.Embed{From: "source", Dim: "8"}}, {Name: "deep", Op: doubling{"read", 40}},
	}, fields, nil)
	if err == nil || !strings.Contains(err.Error(), "expands into more than 100000 nodes") {
		t.Errorf("got %v", err)
	}
}
