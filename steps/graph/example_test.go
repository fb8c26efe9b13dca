package graph_test

import (
	"fmt"
	"os"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/ops"
)

// A tagger's nodes, in any order, are checked against the fields of its data.
func Example() {
	fields := []pipe.Field{
		{Name: "words", Type: pipe.Int32, Sequence: true, Classes: 100},
		{Name: "tags", Type: pipe.Int32, Sequence: true, Classes: 5},
	}
	tagger, err := graph.New([]graph.Node{
		{Name: "loss", Op: ops.CrossEntropy{From: "scores", Target: "tags"}},
		{Name: "scores", Op: ops.Linear{From: "vectors", Dim: "tags"}},
		{Name: "vectors", Op: ops.Embed{From: "words", Dim: graph.Dim(8)}},
	}, fields, nil)
	if err == nil {
		err = tagger.Describe(os.Stdout)
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// node     shape               parameters
	// words    [words] ids of 100  (data)
	// tags     [tags] ids of 5     (data)
	// vectors  [words, 8]          800
	// scores   [words, 5]          45
	// loss     loss over [tags]    0
	// total                        845
}
