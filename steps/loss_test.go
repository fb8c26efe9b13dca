package steps_test

import (
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/steps"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
	"github.com/gopipe/gopipe/steps/optim"
)

// offset adds a parameter that starts at zero, so that the data dictates the first loss.
type offset struct{ from string }

func (o offset) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Input("from", o.from, graph.Features)
	if err != nil {
		return nil, err
	}
	return b.Emit(offsetLayer{x, b.Param("bias", graph.Init{}, x.Width())}, x.Width(), x), nil
}

type offsetLayer struct {
	x    *graph.Value
	bias *graph.Param
}

func (l offsetLayer) Forward(p *graph.Pass) {
	device.Launch(p.Stream(), kernel.Pointwise{
		Y: p.Output(), X: p.Data(l.x), Rows: p.Rows(l.x), Cols: l.x.Width(), Epilogue: kernel.Epilogue{Bias: p.Param(l.bias)},
	})
}

func (l offsetLayer) Backward(p *graph.Pass) {
	device.Launch(p.Stream(), kernel.PointwiseGrad{DBias: p.ParamGrad(l.bias), DY: p.OutputGrad(), Rows: p.Rows(l.x), Cols: l.x.Width()})
}

// costing returns a sequence of n targets, each of which has the given loss.
func costing(n int, loss float64) map[string]any {
	scores := slices.Repeat([][]float32{{0, float32(math.Log(math.Exp(loss) - 1))}}, n)
	return map[string]any{"scores": scores, "target": make([]int32, n)}
}

func scoreFields(suffix string) []pipe.Field {
	return []pipe.Field{
		{Name: "scores" + suffix, Type: pipe.Float32, Sequence: true, Shape: []int{2}},
		{Name: "target" + suffix, Type: pipe.Int32, Sequence: true, Classes: 2},
	}
}

func scoredConfig(t *testing.T, fields []pipe.Field, maxSeqs, batchesPerStep int, sequences ...map[string]any) steps.Config {
	var examples []pipe.Example
	for _, sequence := range sequences {
		examples = append(examples, pipe.Example{Fields: sequence})
	}
	source, err := pipe.NewMemory(fields, examples...)
	check(t, err)
	data, err := pipe.NewDataset(t.Context(), source, pipe.DatasetOptions{Name: "train", Plan: sharding.Config{Batch: sharding.Limits{MaxSeqs: maxSeqs}}})
	check(t, err)
	return steps.Config{
		Output: t.TempDir(), Data: data, Threads: 1, Logging: steps.Logging{Every: steps.Interval{Steps: 1}},
		Train: steps.Train{Epochs: 1, BatchesPerStep: batchesPerStep, Optimizer: optim.Optimizer{LR: 1e-9}},
		Graph: newGraph(t, data,
			graph.Node{Name: "shifted", Op: offset{"scores"}},
			graph.Node{Name: "loss", Op: ops.CrossEntropy{From: "shifted", Target: "target"}}),
	}
}

func TestLossIsTheMeanOverAllTargetsOfTheStep(t *testing.T) {
	short, long, empty, filler := costing(1, 4), costing(9, 1), costing(0, 1), costing(2, 3)
	// The gradient of the first class's score is the mean of (its probability - 1); the second's is the opposite.
	wantNorm := math.Sqrt2 * (1 - (math.Exp(-4)+9*math.Exp(-1))/10)
	for _, c := range []struct {
		name                           string
		maxSeqs, batchesPerStep, ranks int
		sequences                      []map[string]any
	}{
		{"one batch", 2, 1, 1, []map[string]any{short, long}},
		{"two micro-batches", 1, 2, 1, []map[string]any{short, long}},
		{"two ranks", 1, 2, 2, []map[string]any{short, long}},
		{"an epoch's short last step", 1, 3, 3, []map[string]any{filler, filler, filler, short, long}},
		{"a third rank with only padding", 1, 3, 3, []map[string]any{short, long, empty}},
		{"a third rank with no batch", 1, 3, 3, []map[string]any{short, long}},
	} {
		for _, exact := range []bool{false, true} {
			config := scoredConfig(t, scoreFields(""), c.maxSeqs, c.batchesPerStep, c.sequences...)
			config.Train.Exact = exact
			last := run(t, config, c.ranks).Step - 1
			checkClose(t, c.name+": loss", column(t, config, "train", "loss")[last:], []float64{1.3}, 1e-6)
			checkClose(t, c.name+": gradient", column(t, config, "train", "grad_norm")[last:], []float64{wantNorm}, 1e-6)
		}
	}
}

func TestCompressedGradientsLeaveTheLossUnrounded(t *testing.T) {
	config := scoredConfig(t, scoreFields(""), 1, 2, costing(1, 4), costing(9, 1))
	config.Train.Sync.Compress = "bfloat16"
	run(t, config, 2)
	checkClose(t, "loss", column(t, config, "train", "loss"), []float64{1.3}, 1e-6)
	norm := column(t, config, "train", "grad_norm")[0] / math.Sqrt2
	if bits := math.Float32bits(float32(norm)) & 0xffff; bits > 2 && bits < 0xfffe {
		t.Errorf("the gradient %v is no bfloat16", norm)
	}
	checkClose(t, "gradient", []float64{norm}, []float64{1 - (math.Exp(-4)+9*math.Exp(-1))/10}, 1e-2)
}

func TestLocalStepsReportTheJobsLoss(t *testing.T) {
	config := scoredConfig(t, scoreFields(""), 1, 2, costing(1, 4), costing(9, 1))
	config.Train.Sync.Parameters = steps.Interval{Steps: 5}
	run(t, config, 2)
	checkClose(t, "loss", column(t, config, "train", "loss"), []float64{1.3}, 1e-6)
}

func TestOnlyParametersThatSomeRankUsedAreUpdated(t *testing.T) {
	both := func(first, second map[string]any) map[string]any {
		return map[string]any{"scores": first["scores"], "target": first["target"], "scores2": second["scores"], "target2": second["target"]}
	}
	some, none := costing(2, 1), costing(0, 1)
	// The second loss has rows in step 1, on rank 1 alone, and none in step 2.
	config := scoredConfig(t, append(scoreFields(""), scoreFields("2")...), 1, 2,
		both(some, none), both(some, some), both(some, none), both(some, none))
	config.Graph = newGraph(t, config.Data,
		graph.Node{Name: "first", Op: offset{"scores"}}, graph.Node{Name: "loss", Op: ops.CrossEntropy{From: "first", Target: "target"}},
		graph.Node{Name: "second", Op: offset{"scores2"}}, graph.Node{Name: "loss2", Op: ops.CrossEntropy{From: "second", Target: "target2"}})
	config.Train.Optimizer = optim.Optimizer{LR: 0.01, WeightDecay: 0.5}
	record, weights := weightsAt(after(2))
	config.Extensions = []steps.Extension{record}
	run(t, config, 2)
	for rank := range 2 {
		// Adam's first update has the size of the learning rate; momentum or decay in step 2 would change it.
		checkClose(t, "used once", weights[rank]["second.bias"], []float32{0.01, -0.01}, 1e-7)
		checkClose(t, "used twice", weights[rank]["first.bias"], []float32{0.01995, -0.01995}, 1e-5)
	}
}

func TestAStepWithOnlyPaddingChangesNothing(t *testing.T) {
	config := scoredConfig(t, scoreFields(""), 1, 1, costing(0, 1))
	config.Train.Optimizer.LR = 1
	record, weights := weightsAt(after(1))
	config.Extensions = []steps.Extension{record}
	run(t, config, 1)
	checkClose(t, "loss", column(t, config, "train", "loss"), []float64{0}, 0)
	checkClose(t, "weights", weights[0]["shifted.bias"], []float32{0, 0}, 0)
}
