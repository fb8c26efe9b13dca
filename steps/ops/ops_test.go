package ops_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/testenv"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

// cases is keyed by the op's name and, after a space, what sets the case apart.
var cases = map[string]nodes{
	"linear":              {"y": ops.Linear{From: "in", Dim: "4", NoBias: true}},
	"relu":                {"y": ops.ReLU{From: "in"}},
	"gelu":                {"y": ops.GELU{From: "in"}},
	"silu":                {"y": ops.SiLU{From: "in"}},
	"tanh":                {"y": ops.Tanh{From: "in"}},
	"sigmoid":             {"y": ops.Sigmoid{From: "in"}},
	"dropout":             {"y": ops.Dropout{From: "in", Rate: 0.25}},
	"add":                 {"bent": ops.Tanh{From: "in"}, "y": ops.Add{From: []string{"in", "bent", "in"}}},
	"layer_norm":          {"y": ops.LayerNorm{From: "in"}},
	"sinusoids":           {"y": ops.Sinusoids{From: "in"}},
	"embed":               {"y": ops.Embed{From: "target", Dim: "6", Scale: 2, Positions: "sinusoid", Dropout: 0.25}},
	"shift_right":         {"before": ops.ShiftRight{From: "target"}, "y": ops.Embed{From: "before", Dim: "6"}},
	"attention":           {"y": ops.Attention{From: "in", Heads: 2}},
	"attention causal":    {"y": ops.Attention{From: "in", Heads: 2, Causal: true}},
	"attention on memory": {"y": ops.Attention{From: "in", Memory: "mem", Heads: 2}},
	"transformer":         {"y": ops.Transformer{From: "in", Memory: "mem", Causal: true, Layers: 1, Heads: 2, Hidden: "7", Dropout: 0.25}},
	"cross_entropy": {
		"y":    ops.Dropout{From: "in"},
		"loss": ops.CrossEntropy{From: "out", Target: "target", LabelSmoothing: 0.2, Weight: new(float32(0.5))},
	},
}

func TestEveryOpHasACase(t *testing.T) {
	for _, name := range ops.Names() {
		if cases[name] == nil && !strings.HasPrefix(name, "example_") {
			t.Errorf("op %q has no case here and in make_fixtures.py", name)
		}
	}
}

func compareWithPyTorch(t *testing.T, path string) {
	var fixtures map[string]struct {
		Loss      float64
		Gradients map[string][]float64
	}
	text, err := os.ReadFile(path)
	check(t, err)
	check(t, json.Unmarshal(text, &fixtures))
	for name, tested := range cases {
		t.Run(name, func(t *testing.T) {
			h, want := newHarness(t, around(tested)), fixtures[name]
			loss, gradient := h.run()
			if math.Abs(loss-want.Loss) > 2e-6 {
				t.Errorf("loss %v, PyTorch's %v", loss, want.Loss)
			}
			for _, p := range h.graph.Params() {
				// What PyTorch never used must have no gradient.
				wanted := slices.Concat(want.Gradients[p.Name()], make([]float64, p.Len()))
				delete(want.Gradients, p.Name())
				for i, got := range gradient[p.Offset():][:p.Len()] {
					if !(math.Abs(float64(got)-wanted[i]) <= 2e-6) {
						t.Fatalf("gradient of %s[%d] is %v, PyTorch's %v", p.Name(), i, got, wanted[i])
					}
				}
			}
			if len(want.Gradients) > 0 {
				t.Errorf("PyTorch has further parameters: %v", want.Gradients)
			}
		})
	}
}

func TestOpsAgreeWithPyTorch(t *testing.T) { compareWithPyTorch(t, "testdata/pytorch.json") }

func TestOpsAgreeWithTheInstalledPyTorch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pytorch.json")
	if output, err := exec.Command(testenv.Python(t), "testdata/make_fixtures.py", path).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	compareWithPyTorch(t, path)
}

// checkFiniteDifferences compares each parameter's gradient with the loss's slopes on either side.
// At a ReLU's kink these differ, and the gradient must lie between them.
func checkFiniteDifferences(t *testing.T, h *harness) {
	const step, tolerance = 4e-3, 3e-4
	loss, gradient := h.run()
	for _, p := range h.graph.Params() {
		for i := p.Offset(); i < p.Offset()+p.Len(); i++ {
			weight := h.weights[i]
			slope := func(by float32) float64 {
				h.weights[i] = weight + by
				moved, _ := h.run()
				h.weights[i] = weight
				return (moved - loss) / float64(by)
			}
			left, right, got := slope(-step), slope(step), float64(gradient[i])
			if !(got >= min(left, right)-tolerance && got <= max(left, right)+tolerance) {
				t.Fatalf("gradient of %s[%d] is %v, but the loss has slopes %v and %v", p.Name(), i-p.Offset(), got, left, right)
			}
		}
	}
}

func TestGradientsAgreeWithFiniteDifferences(t *testing.T) {
	for name, tested := range cases {
		t.Run(name, func(t *testing.T) { checkFiniteDifferences(t, newHarness(t, around(tested))) })
	}
}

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
func randomChain(rng *rand.Rand) (fusing, apart nodes) {
	fusing, apart = nodes{}, nodes{}
	names := []string{"in"}
	for i := range 7 {
		from, other := names[len(names)-1], names[rng.IntN(len(names))]
		op := []graph.Op{
			ops.Linear{From: from, Dim: "6"}, ops.Linear{From: from, Dim: "6", NoBias: true},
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

func TestFusionChangesNoResult(t *testing.T) {
	for seed := range uint64(400) {
		fusing, apart := randomChain(rand.New(rand.NewPCG(seed, 1)))
		loss, gradient := newHarness(t, around(fusing)).run()
		wantLoss, want := newHarness(t, around(apart)).run()
		if math.Abs(loss-wantLoss) > 1e-5*wantLoss {
			t.Fatalf("seed %d: loss %v fused and %v apart, for %+v", seed, loss, wantLoss, fusing)
		}
		for i := range want {
			if !(math.Abs(float64(gradient[i]-want[i])) <= 1e-5*max(1, math.Abs(float64(want[i])))) {
				t.Fatalf("seed %d: gradient %d is %v fused and %v apart, for %+v", seed, i, gradient[i], want[i], fusing)
			}
		}
	}
}

func TestBadNodesAreRefusedWithTheirKey(t *testing.T) {
	for _, c := range []struct {
		tested    nodes
		key, want string
	}{
		{nodes{"y": ops.ReLU{}}, "from", `"from" is missing`},
		{nodes{"y": ops.ReLU{From: "inn"}}, "from", `no node or data field is called "inn": did you mean "in"?`},
		{nodes{"y": ops.ReLU{From: "out"}}, "from", "the graph has a cycle, out <- y <- out"},
		{nodes{"y": ops.ReLU{From: "target"}}, "from", `"target" is class ids: put an embed node between them`},
		{nodes{"y": ops.Linear{From: "in"}}, "dim", `"dim" is missing`},
		{nodes{"y": ops.Linear{From: "in", Dim: "1.5"}}, "dim", "dim is 1.5: give a whole number"},
		{nodes{"y": ops.Linear{From: "in", Dim: "targets"}}, "dim", `did you mean "target"?`},
		{nodes{"y": ops.Linear{From: "in", Dim: "1e9"}}, "", "would have shape [1000000000 6]"},
		{nodes{"y": ops.Add{From: []string{"in", "mem"}}}, "from", `cannot add "in" [x, 6] and "mem" [m, 4]`},
		{nodes{"y": ops.Add{From: []string{"in"}}}, "from", "add needs two inputs"},
		{nodes{"y": ops.Dropout{From: "in", Rate: 1}}, "rate", "rate is 1: give a share"},
		{nodes{"y": ops.Embed{From: "target", Dim: "4", Classes: "3"}}, "classes", `classes is 3, but "target" has 5`},
		{nodes{"y": ops.Embed{From: "target", Dim: "4", Positions: "rotary"}}, "positions", `unknown positions "rotary"`},
		{nodes{"y": ops.Transformer{From: "in", Layers: 1, Heads: 4}}, "heads", `node "y.0.self": 4 heads do not divide the input [x, 6]`},
		{nodes{"y": ops.Transformer{From: "in", Heads: 2}}, "layers", "layers is 0 or missing"},
		{nodes{"y": ops.Transformer{From: "in", Layers: 1, Heads: 2, Activation: "rleu"}}, "activation", `did you mean "relu"?`},
		{nodes{"y": ops.Attention{From: "in", Memory: "mem", Heads: 2, Causal: true}}, "causal", "leave causal out"},
		{
			nodes{"p": ops.ShiftRight{From: "target"}, "e": ops.Embed{From: "p", Dim: "4"}, "y": ops.Attention{From: "e", Heads: 2}},
			"causal", "would see the targets that it is to predict",
		},
		{
			nodes{
				"p": ops.ShiftRight{From: "target"}, "e": ops.Embed{From: "p", Dim: "6"},
				"sum": ops.Add{From: []string{"in", "e"}}, "y": ops.Attention{From: "sum", Heads: 2},
			},
			"causal", "would see the targets that it is to predict",
		},
		{
			nodes{"p": ops.ShiftRight{From: "target"}, "e": ops.Embed{From: "p", Dim: "4"}, "y": ops.Attention{From: "in", Memory: "e", Heads: 2}},
			"", `node "loss": its scores see the targets that they are to predict, since node "y"`,
		},
		{nodes{"y": ops.ReLU{From: "in"}, "out": ops.Linear{From: "y", Dim: "4"}}, "from", `"out" is [x, 4], but target "target" has 5 classes`},
		{nodes{"y": ops.ReLU{From: "in"}, "x": ops.ReLU{From: "in"}}, "", `a data field is called "x" too`},
	} {
		_, err := graph.New(around(c.tested), fields, nil)
		fault, ok := errors.AsType[*graph.Error](err)
		if !ok || fault.Key != c.key || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v\ngave %v (%+v)\nwant %s at key %q", c.tested, err, fault, c.want, c.key)
		}
	}
}
