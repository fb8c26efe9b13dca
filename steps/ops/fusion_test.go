package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

// opaque hides an op's output from fusion, by passing it through a layer that cannot fuse.
type opaque struct{ from string }

func (o opaque) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Value("from", o.from)
	if err != nil {
		return nil, err
	}
	return b.Emit(identity{x}, x.Width(), x), nil
}

type identity struct{ x *graph.Value }

func (l identity) Forward(p *graph.Pass) {
	device.Launch(p.Stream(), kernel.Copy{Dst: p.Output(), Src: p.Data(l.x)})
}

func (l identity) Backward(p *graph.Pass) { p.PassGrad(l.x) }

// randomChain returns row-wise nodes that mostly read the one before, as they are and kept from fusing.
func randomChain(rng *rand.Rand, dim graph.Size) (fusing, apart nodes) {
	fusing, apart = nodes{"in": ops.Linear{From: "x", Dim: dim}}, nodes{"in": ops.Linear{From: "x", Dim: dim}}
	names := []string{"in"}
	for i := range 7 {
		from, other := names[len(names)-1], names[rng.IntN(len(names))]
		op := []graph.Op{
			ops.Linear{From: from, Dim: dim}, ops.Linear{From: from, Dim: dim, NoBias: true},
			ops.ReLU{From: from}, ops.Tanh{From: from}, ops.Dropout{From: from, Rate: 0.25},
			ops.Add{From: []string{from, other}}, ops.Add{From: []string{other, from}},
		}[rng.IntN(7)]
		name, read := fmt.Sprint("n", i), fmt.Sprint("read", i)
		fusing[name], fusing[read] = op, ops.Dropout{From: name}
		apart[name], apart[read] = op, opaque{name}
		names = append(names, read)
	}
	fusing["y"], apart["y"] = ops.Dropout{From: names[7]}, ops.Dropout{From: names[7]}
	return fusing, apart
}

func checkFusion(t *testing.T, fusing, apart *harness, about any) {
	t.Helper()
	loss, gradient := fusing.run()
	wantLoss, want := apart.run()
	if !(math.Abs(loss-wantLoss) <= 1e-5*wantLoss) {
		t.Fatalf("loss %v fused and %v apart, for %+v", loss, wantLoss, about)
	}
	for i := range want {
		if !(math.Abs(float64(gradient[i]-want[i])) <= 1e-5*max(1, math.Abs(float64(want[i])))) {
			t.Fatalf("gradient %d is %v fused and %v apart, for %+v", i, gradient[i], want[i], about)
		}
	}
}

func TestFusionChangesNoResult(t *testing.T) {
	for seed := range uint64(400) {
		fusing, apart := randomChain(rand.New(rand.NewPCG(seed, 1)), "6")
		checkFusion(t, newHarness(t, around(fusing)), newHarness(t, around(apart)), fusing)
	}
}

// choosy is a stream that counts the uses of the feed-forward kernel, or else has none.
type choosy struct {
	device.Stream
	lacks bool
	uses  *int
}

func (s choosy) Lookup(k device.Kernel) any {
	if k.Name == "feed_forward_grad" {
		*s.uses++
	}
	if s.lacks && k.Name == "feed_forward" {
		return nil
	}
	return s.Stream.Lookup(k)
}

func TestFeedForwardPartsChangeNoResult(t *testing.T) {
	uses := map[bool]*int{false: new(int), true: new(int)}
	run := func(list nodes, lacks bool) *harness {
		h := newHarnessOn(t, around(list), func(s device.Stream) device.Stream { return choosy{s, lacks, uses[lacks]} })
		for i := range h.weights {
			h.weights[i] /= 4
		}
		return h
	}
	for seed := range uint64(400) {
		fusing, apart := randomChain(rand.New(rand.NewPCG(seed, 1)), "64")
		for lacks := range uses {
			checkFusion(t, run(fusing, lacks), run(apart, lacks), fusing)
		}
	}
	if *uses[false] < 20 || *uses[true] > 0 {
		t.Errorf("the kernel ran %d times, and %d where there is none", *uses[false], *uses[true])
	}
	before := *uses[false]
	tied := func(hidden graph.Op) *harness {
		return run(nodes{
			"in": ops.Linear{From: "x", Dim: "64"}, "first": ops.Linear{From: "in", Dim: "64"}, "relu": ops.ReLU{From: "first"},
			"hidden": hidden, "y": ops.Linear{From: "hidden", Dim: "64", Tie: "first"},
		}, false)
	}
	if checkFusion(t, tied(ops.Dropout{From: "relu"}), tied(opaque{"relu"}), "tied weights"); *uses[false] > before {
		t.Error("the kernel ran on tied weights")
	}
}

func TestAFeedForwardPartMayHaveAnyOfItsParametersFrozen(t *testing.T) {
	patterns := []string{"in", "first.weight", "first.bias", "y.weight", "y.bias"}
	for choice := range 1<<len(patterns) - 1 {
		var frozen []string
		for i, pattern := range patterns {
			if choice>>i&1 == 1 {
				frozen = append(frozen, pattern)
			}
		}
		uses := 0
		build := func(hidden graph.Op) *harness {
			h := newHarnessOn(t, around(nodes{
				"in": ops.Linear{From: "x", Dim: "64"}, "first": ops.Linear{From: "in", Dim: "128"}, "relu": ops.ReLU{From: "first"},
				"hidden": hidden, "y": ops.Linear{From: "hidden", Dim: "64"},
			}), func(s device.Stream) device.Stream { return choosy{s, false, &uses} }, frozen...)
			for i := range h.weights {
				h.weights[i] /= 4
			}
			return h
		}
		if checkFusion(t, build(ops.Dropout{From: "relu"}), build(opaque{"relu"}), frozen); uses != 1 {
			t.Errorf("with %v frozen, the kernel ran %d times", frozen, uses)
		}
	}
}
