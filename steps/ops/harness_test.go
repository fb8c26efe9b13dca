package ops_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/cpu"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

// The sizes, weights and inputs here are those of testdata/twins/net.py.
var (
	lengths, memoryLengths = []int{3, 1, 4}, []int{2, 5, 1}
	speechLengths          = []int{7, 2, 10}
	labels                 = [][]int32{{1, 1, 0}, {2}, {3, 0, 2, 3}}
)

const classes, labelClasses = 5, 4

func wave(name string, n int) []float32 {
	phase := 0
	for _, b := range []byte(name) {
		phase += int(b)
	}
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(0.6 * math.Sin(0.37*float64(i)*float64(i)+float64(phase)))
	}
	return values
}

func matrix(name string, rows, cols int) (m [][]float32) {
	values := wave(name, rows*cols)
	for row := range rows {
		m = append(m, values[row*cols:][:cols])
	}
	return m
}

var fields = []pipe.Field{
	{Name: "x", Type: pipe.Float32, Sequence: true, Shape: []int{3}},
	{Name: "m", Type: pipe.Float32, Sequence: true, Shape: []int{2}},
	{Name: "target", Type: pipe.Int32, Sequence: true, Classes: classes},
	{Name: "speech", Type: pipe.Float32, Sequence: true, Shape: []int{3}},
	{Name: "label", Type: pipe.Int32, Sequence: true, Classes: labelClasses},
	{Name: "class", Type: pipe.Int32, Classes: classes},
	{Name: "curve", Type: pipe.Float32, Sequence: true, Shape: []int{2}},
	{Name: "point", Type: pipe.Float32, Shape: []int{2}},
}

func testBatch(t *testing.T) *pipe.Batch {
	var examples []pipe.Example
	for i, n := range lengths {
		target := make([]int32, n)
		for position := range target {
			target[position] = int32((2*position + i) % classes)
		}
		examples = append(examples, pipe.Example{Fields: map[string]any{
			"x": matrix(fmt.Sprint("x", i), n, 3), "m": matrix(fmt.Sprint("m", i), memoryLengths[i], 2), "target": target,
			"speech": matrix(fmt.Sprint("speech", i), speechLengths[i], 3), "label": labels[i], "class": int32((2*i + 1) % classes),
			"curve": matrix(fmt.Sprint("curve", i), n, 2), "point": wave(fmt.Sprint("point", i), 2),
		}})
	}
	source, err := pipe.NewMemory(fields, examples...)
	check(t, err)
	batch := new(pipe.Batch)
	check(t, source.Read(t.Context(), []int64{0, 1, 2}, batch))
	return batch
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type nodes map[string]graph.Op

// around puts the nodes under test, which end in "y", between projections of the data and a loss.
// They may replace those nodes, and a nil op removes one.
func around(tested nodes) []graph.Node {
	all := nodes{
		"in":   ops.Linear{From: "x", Dim: "6"},
		"mem":  ops.Linear{From: "m", Dim: "4"},
		"out":  ops.Linear{From: "y", Dim: "target"},
		"loss": ops.CrossEntropy{From: "out", Target: "target"},
	}
	for name, op := range tested {
		all[name] = op
	}
	var list []graph.Node
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if all[name] != nil {
			list = append(list, graph.Node{Name: name, Op: all[name]})
		}
	}
	return list
}

// harness runs one batch through a graph whose weights are waves.
type harness struct {
	t       *testing.T
	graph   *graph.Graph
	model   *engine.Model
	stream  device.Stream
	feed    *engine.Feed
	weights []float32
}

func newHarness(t *testing.T, list []graph.Node) *harness {
	return newHarnessOn(t, list, func(s device.Stream) device.Stream { return s })
}

func newHarnessOn(t *testing.T, list []graph.Node, wrap func(device.Stream) device.Stream, frozen ...string) *harness {
	g, err := graph.New(list, fields, nil)
	check(t, err)
	g, err = g.Freeze(frozen)
	check(t, err)
	dev, err := cpu.Open(device.Options{Threads: 1})
	check(t, err)
	t.Cleanup(func() { check(t, dev.Close()) })
	h := &harness{t: t, graph: g, feed: engine.Of(g).NewFeed(), weights: make([]float32, g.FlatLen())}
	h.stream, err = dev.NewStream()
	check(t, err)
	h.model, err = engine.NewModel(engine.Of(g), dev, wrap(h.stream), device.Float32)
	check(t, err)
	check(t, h.feed.Pack(testBatch(t)))
	for _, p := range g.Params() {
		copy(h.weights[p.Offset():], wave(p.Name(), p.Len()))
	}
	return h
}

func (h *harness) trainable() []*graph.Param {
	return slices.DeleteFunc(h.graph.Params(), func(p *graph.Param) bool { return !p.Trainable() })
}

// run returns the weighted loss and the flat gradient.
func (h *harness) run() (float64, []float32) {
	counts := make([]int64, len(h.graph.Losses()))
	h.feed.AddCounts(counts)
	sum := make([]float32, engine.Of(h.graph).GradientLen())
	h.model.Accumulate(engine.Weights{Master: device.HostBuffer(device.Float32, h.weights)}, h.feed, engine.Gradient{
		Sum: device.HostBuffer(device.Float32, sum), Counts: counts, Seed: 7, Step: 3, Batch: 2,
	})
	check(h.t, h.stream.Sync(h.t.Context()))
	var losses []float64
	for _, loss := range sum[engine.Of(h.graph).TrainedLen:][:len(counts)] {
		losses = append(losses, float64(loss))
	}
	return engine.Of(h.graph).TotalLoss(losses), sum[:engine.Of(h.graph).TrainedLen]
}
