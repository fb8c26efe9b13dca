package steps_test

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/tinytask"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/steps"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

func TestAnyNumberOfRanksGivesTheSameLosses(t *testing.T) {
	config := stoppedAfter(tinytask.Config(t), 20)
	run(t, config, 1)
	want := column(t, config, "train", "loss")
	if len(want) != 20 || want[19] > want[0]-0.3 {
		t.Fatalf("the model does not learn: %v", want)
	}
	for ranks := 2; ranks <= 5; ranks++ {
		config = fresh(t, config)
		run(t, config, ranks)
		checkClose(t, fmt.Sprint(ranks, " ranks"), column(t, config, "train", "loss"), want, 1e-4)
	}
}

func TestExactGivesTheSameBitsOnAnyRanksAndThreads(t *testing.T) {
	config := tinytask.Config(t)
	run(t, config, 1)
	plain := column(t, config, "train", "loss")
	config = fresh(t, config)
	config.Train.Exact = true
	run(t, config, 1)
	want, losses := tinytask.Model(t, config.Output), column(t, config, "train", "loss")
	checkClose(t, "exact against plain", losses, plain, 1e-4)
	for _, c := range []struct{ ranks, threads, resumeOn int }{{2, 1, 0}, {3, 1, 0}, {5, 1, 0}, {1, 3, 0}, {2, 2, 3}} {
		config = fresh(t, config)
		if config.Threads = c.threads; c.resumeOn > 0 {
			run(t, stoppedAfter(config, 7), c.ranks)
			c.ranks = c.resumeOn
		}
		run(t, config, c.ranks)
		checkClose(t, fmt.Sprintf("%+v", c), column(t, config, "train", "loss"), losses, 0)
		if !bytes.Equal(tinytask.Model(t, config.Output), want) {
			t.Errorf("%+v: the weights differ from one rank's", c)
		}
	}
}

// witness sits in the graph, and notes the examples that each rank trains on.
type witness struct {
	mutex sync.Mutex
	ranks map[device.Stream]int
	seen  map[int][]int
}

type witnessOp struct{ *witness }

func (w witnessOp) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Value("from", "logits")
	if err != nil {
		return nil, err
	}
	numbers, err := b.Value("from", "number")
	return b.Emit(witnessLayer{w.witness, x, numbers}, x.Width(), x, numbers), err
}

type witnessLayer struct {
	*witness
	x, numbers *graph.Value
}

func (l witnessLayer) Forward(p *graph.Pass) {
	device.Launch(p.Stream(), kernel.Copy{Dst: p.Output(), Src: p.Data(l.x)})
}

func (l witnessLayer) Backward(p *graph.Pass) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	rank := l.ranks[p.Stream()]
	for _, number := range device.Values[int32](p.Data(l.numbers)) {
		l.seen[rank] = append(l.seen[rank], int(number))
	}
	p.PassGrad(l.x)
}

func (w *witness) Attach(_ context.Context, r *steps.Rank) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.ranks[r.Stream()] = r.Number()
	return nil
}

func (w *witness) all() (numbers []int) {
	for _, seen := range w.seen {
		numbers = append(numbers, seen...)
	}
	slices.Sort(numbers)
	return numbers
}

func witnessed(t *testing.T, data *pipe.Dataset) (steps.Config, *witness) {
	config, w := tinytask.Config(t), &witness{ranks: map[device.Stream]int{}, seen: map[int][]int{}}
	nodes := tinytask.Nodes(0.1)
	nodes[len(nodes)-1].Op = ops.CrossEntropy{From: "witness", Target: "phones"}
	config.Data, config.Graph = data, newGraph(t, data, append(nodes, graph.Node{Name: "witness", Op: witnessOp{w}})...)
	config.Train.Epochs, config.Evaluations, config.Extensions = 1, nil, []steps.Extension{w}
	return config, w
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

// planned returns a rank's examples in an epoch, a list a step.
func planned(t *testing.T, data *pipe.Dataset, job sharding.Job, rank, epoch int) (steps [][]int) {
	plan, err := data.Epoch(t.Context(), job, rank, epoch)
	check(t, err)
	for share, err := range plan.Shares(t.Context(), 0) {
		check(t, err)
		var numbers []int
		for _, batch := range share.Batches {
			for _, id := range batch.IDs {
				numbers = append(numbers, int(id))
			}
		}
		steps = append(steps, numbers)
	}
	return steps
}

func TestEachShardModeTrainsEachRankOnItsOwnExamples(t *testing.T) {
	const n, ranks = 101, 3
	limits := sharding.Limits{MaxTokens: 40}
	everyThird := func(rank int) []int { return slices.DeleteFunc(upTo(n), func(i int) bool { return i%ranks != rank }) }
	third := func(rank int) []int { return upTo(n)[[]int{0, 34, 68}[rank]:[]int{34, 68, n}[rank]] }
	for _, c := range []struct {
		plan sharding.Config
		// share, unless nil, is a rank's examples by the mode's definition.
		share func(rank int) []int
		used  int
	}{
		{sharding.Config{Order: "bucket"}, nil, n},
		{sharding.Config{Shard: sharding.Strided}, everyThird, n},
		{sharding.Config{Shard: sharding.Strided, RankShuffle: true}, everyThird, n},
		{sharding.Config{Shard: sharding.Strided, DropLast: true}, func(rank int) []int { return everyThird(rank)[:33] }, 99},
		{sharding.Config{Shard: sharding.Contiguous}, third, n},
		{sharding.Config{Shard: sharding.Contiguous, RankShuffle: true}, third, n},
		{sharding.Config{Shard: sharding.Contiguous, Order: "sorted"}, nil, n},
	} {
		t.Run(fmt.Sprintf("%s %s shuffle=%v drop=%v", c.plan.Mode(), c.plan.Order, c.plan.RankShuffle, c.plan.DropLast), func(t *testing.T) {
			c.plan.Batch = limits
			config, w := witnessed(t, words(t, n, c.plan))
			config.Train.BatchesPerStep = 2 * ranks
			run(t, stoppedAfter(config, 2), ranks)
			run(t, config, ranks)
			if !slices.Equal(w.all(), upTo(c.used)) {
				t.Errorf("the ranks together saw %v", w.all())
			}
			for rank := range ranks {
				job := sharding.Job{Seed: config.Seed, Ranks: ranks, BatchesPerStep: 2 * ranks}
				if want := slices.Concat(planned(t, config.Data, job, rank, 1)...); !slices.Equal(w.seen[rank], want) {
					t.Errorf("rank %d saw %v, but the plan says %v", rank, w.seen[rank], want)
				}
				if c.share == nil {
					continue
				}
				if !slices.Equal(slices.Sorted(slices.Values(w.seen[rank])), c.share(rank)) || slices.IsSorted(w.seen[rank]) == c.plan.RankShuffle {
					t.Errorf("rank %d saw %v, want %v", rank, w.seen[rank], c.share(rank))
				}
			}
		})
	}
}

func TestUnderSeedOffsetAnEpochEndsWhenOneRankRunsOut(t *testing.T) {
	const ranks = 3
	config, w := witnessed(t, words(t, 101, sharding.Config{Shard: sharding.SeedOffset, Order: "random", Batch: sharding.Limits{MaxTokens: 30}}))
	config.Train.Epochs, config.Train.BatchesPerStep = 2, ranks
	result := run(t, config, ranks)
	want, steps, unequal := map[int][]int{}, 0, false
	for epoch := 1; epoch <= 2; epoch++ {
		var plans [][][]int
		for rank := range ranks {
			plans = append(plans, planned(t, config.Data, sharding.Job{Seed: config.Seed, Ranks: ranks}, rank, epoch))
		}
		fewest := min(len(plans[0]), len(plans[1]), len(plans[2]))
		for rank, plan := range plans {
			want[rank], unequal = append(want[rank], slices.Concat(plan[:fewest]...)...), unequal || len(plan) > fewest
		}
		steps += fewest
	}
	if !unequal {
		t.Fatal("all ranks have equally many batches, so this test shows nothing")
	}
	if result.Step != steps || !reflect.DeepEqual(w.seen, want) {
		t.Errorf("in %d steps the ranks saw %v\nwant %d steps and %v", result.Step, w.seen, steps, want)
	}
}

func TestMoreRanksThanBatches(t *testing.T) {
	for _, n := range []int{5, 2} {
		config, w := witnessed(t, words(t, n, sharding.Config{Batch: sharding.Limits{MaxSeqs: 1}}))
		record, weights := weightsAt(steps.Interval{Epochs: 1})
		config.Extensions = append(config.Extensions, record)
		if result := run(t, config, 4); !slices.Equal(w.all(), upTo(n)) || result.Examples != int64(n) {
			t.Errorf("of %d sequences the ranks saw %v, and counted %d", n, w.all(), result.Examples)
		}
		for rank := 1; rank < 4; rank++ {
			if len(weights[0]) == 0 || !reflect.DeepEqual(weights[rank], weights[0]) {
				t.Errorf("with %d sequences, rank %d ends with other weights than rank 0", n, rank)
			}
		}
	}
}

func TestResumingWithOtherRanksAndStepsUsesEachExampleOnce(t *testing.T) {
	config, w := witnessed(t, words(t, 150, sharding.Config{Order: "bucket", Batch: sharding.Limits{MaxTokens: 40}}))
	run(t, stoppedAfter(config, 2), 2)
	run(t, stoppedAfter(config, 4), 3)
	config.Train.BatchesPerStep = 3
	_, err := tryRun(t, config, 1)
	checkError(t, err, "16 batches into epoch 1", "train.batches_per_step")
	config.Train.BatchesPerStep = 8
	if result := run(t, config, 1); !result.Finished || !slices.Equal(w.all(), upTo(150)) {
		t.Errorf("finished %v, having seen %v", result.Finished, w.all())
	}
}

func TestParameterAveraging(t *testing.T) {
	config := tinytask.Config(t)
	config.Train.Sync.Parameters = steps.Interval{Steps: 4}
	weightsAfter := func(step int) (map[int]map[string][]float32, steps.Config) {
		c := stoppedAfter(fresh(t, config), step)
		record, weights := weightsAt(after(step))
		c.Extensions = []steps.Extension{record}
		run(t, c, 2)
		return weights, c
	}
	if weights, _ := weightsAfter(4); !reflect.DeepEqual(weights[0], weights[1]) {
		t.Error("the ranks differ right after averaging")
	}
	weights, stopped := weightsAfter(6)
	if reflect.DeepEqual(weights[0], weights[1]) {
		t.Error("the ranks are equal between two averagings")
	}
	mean := slices.Clone(weights[0]["logits.bias"])
	for i := range mean {
		mean[i] = (mean[i] + weights[1]["logits.bias"][i]) / 2
	}
	if !bytes.Contains(tinytask.Model(t, stopped.Output), device.Bytes(mean)) {
		t.Error("model.safetensors does not hold the ranks' mean")
	}

	run(t, config, 2)
	stopped.StopAfter, stopped.Extensions = 0, nil
	run(t, stopped, 2)
	if !bytes.Equal(tinytask.Model(t, stopped.Output), tinytask.Model(t, config.Output)) {
		t.Error("a run stopped between two averagings ends with other weights")
	}
	_, stopped = weightsAfter(6)
	if stopped.StopAfter, stopped.Extensions = 0, nil; !run(t, stopped, 4).Finished {
		t.Error("the run does not go on with more ranks")
	}
}

// Only widths that are multiples of 64 reach the fused feed-forward kernel.
func TestWideFeedForwardPartsGiveTheSameBitsOnAnyRanksAndThreads(t *testing.T) {
	nodes := tinytask.Nodes(0.1)
	nodes[0].Op, nodes[3].Op = ops.Embed{From: "word", Dim: "64"}, ops.Embed{From: "previous", Dim: "64"}
	nodes[1].Op = ops.Transformer{From: "letters", Layers: 1, Heads: 2, Hidden: "256", Dropout: 0.1}
	config := stoppedAfter(tinytask.Config(t), 3)
	config.Graph, config.Train.Exact = newGraph(t, config.Data, nodes...), true
	run(t, config, 1)
	want := tinytask.Model(t, config.Output)
	config = fresh(t, config)
	config.Threads = 3
	if run(t, config, 3); !bytes.Equal(tinytask.Model(t, config.Output), want) {
		t.Error("the weights differ from one rank's")
	}
}
