package ops_test

import (
	"log"
	"os"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

// FeedForward is a block of a user's own: x + linear(gelu(linear(x))).
type FeedForward struct {
	From   string     `yaml:"from"`
	Hidden graph.Size `yaml:"hidden"`
}

func (op FeedForward) Build(b *graph.Builder) (*graph.Value, error) {
	x, err := b.Input("from", op.From, graph.Features)
	if err != nil {
		return nil, err
	}
	wide := b.Add("gelu", ops.GELU{From: b.Add("in", ops.Linear{From: op.From, Dim: op.Hidden})})
	narrow := b.Add("out", ops.Linear{From: wide, Dim: graph.Dim(x.Width())})
	return b.Value("from", b.Add("add", ops.Add{From: []string{op.From, narrow}}))
}

// Pipeline files can now say {op: example_feed_forward, from: ..., hidden: ...}.
func init() { ops.Register[FeedForward]("example_feed_forward") }

func Example() {
	tagger, err := graph.New([]graph.Node{
		{Name: "vectors", Op: ops.Embed{From: "words", Dim: "8"}},
		{Name: "mixed", Op: FeedForward{From: "vectors", Hidden: "32"}},
		{Name: "scores", Op: ops.Linear{From: "mixed", Dim: "tags"}},
		{Name: "loss", Op: ops.CrossEntropy{From: "scores", Target: "tags"}},
	}, []pipe.Field{
		{Name: "words", Type: pipe.Int32, Sequence: true, Classes: 100},
		{Name: "tags", Type: pipe.Int32, Sequence: true, Classes: 5},
	}, nil)
	if err == nil {
		err = tagger.Describe(os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// node     shape               parameters
	// words    [words] ids of 100  (data)
	// tags     [tags] ids of 5     (data)
	// vectors  [words, 8]          800
	// mixed    [words, 8]          552
	// scores   [words, 5]          45
	// loss     loss over [tags]    0
	// total                        1397
}
