package sharding

import (
	"flag"
	"math/rand/v2"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

type fataler interface{ Fatal(...any) }

var permutingOrders = []string{
	"", "bucket", "default", "reverse", "sorted", "sorted_reverse", "random", "random:2", "laplace", "laplace:7", "laplace:.5:2",
	"sort_bin_shuffle:3", "sort_bin_shuffle_x2:.4",
}

func indexOf(lengths ...int32) *Index {
	return &Index{Len: len(lengths), Fields: []Lengths{{"data", lengths}}}
}

// wordIndex has two fields whose lengths go together, as a word's letters and phones do.
func wordIndex(n int) *Index {
	random := rand.New(rand.NewPCG(1, 2))
	letters, phones := make([]int32, n), make([]int32, n)
	for i := range letters {
		bits := random.Uint32()
		letters[i] = int32(2 + bits&7 + bits>>3&7)
		phones[i] = max(letters[i]+1-int32(bits>>6&3), 1)
	}
	return &Index{Len: n, Fields: []Lengths{{"letters", letters}, {"phones", phones}}}
}

func drawIndex(t *rapid.T) *Index {
	n := rapid.IntRange(0, 90).Draw(t, "n")
	lengths := rapid.SliceOfN(rapid.Int32Range(0, 30), n, n)
	return &Index{Len: n, Fields: []Lengths{{"a", lengths.Draw(t, "a")}, {"b", lengths.Draw(t, "b")}, {Field: "scalar"}}}
}

func drawLimits(t *rapid.T) Limits {
	limits := Limits{MaxTokens: rapid.IntRange(0, 100).Draw(t, "tokens"), MaxSeqs: rapid.IntRange(0, 9).Draw(t, "seqs")}
	if rapid.Bool().Draw(t, "by field") {
		limits.FieldTokens = map[string]int{"b": rapid.IntRange(1, 60).Draw(t, "tokens of b")}
	}
	return limits
}

func mustPlan(t fataler, index *Index, config Config, job Job, epoch int) *Plan {
	plan, err := NewPlan(index, config, job, epoch)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func stepsOf(t fataler, plan *Plan, rank int) [][]Batch {
	schedule, err := plan.Rank(rank)
	if err != nil {
		t.Fatal(err)
	}
	steps := make([][]Batch, schedule.Steps())
	for i := range steps {
		steps[i] = schedule.AppendStep(nil, i+1)
	}
	return steps
}

func batchesOf(t fataler, plan *Plan, rank int) (batches [][]uint32) {
	for _, step := range stepsOf(t, plan, rank) {
		for _, batch := range step {
			batches = append(batches, batch.Entries)
		}
	}
	return batches
}

func entriesOf(t fataler, plan *Plan, rank int) (entries []uint32) {
	for _, batch := range batchesOf(t, plan, rank) {
		entries = append(entries, batch...)
	}
	return entries
}
