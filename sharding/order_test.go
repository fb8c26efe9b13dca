package sharding

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gopipe/gopipe/internal/keyed"
)

// The random orders were computed with numpy.random.RandomState(1), and (2) for the second epoch.
func TestOrdersAreRETURNNs(t *testing.T) {
	index := indexOf(3, 1, 4, 1, 5, 9, 2, 6, 5, 3)
	for _, c := range []struct {
		order string
		epoch int
		want  string
	}{
		{"default", 1, "[0 1 2 3 4 5 6 7 8 9]"},
		{"reverse", 1, "[9 8 7 6 5 4 3 2 1 0]"},
		{"sorted", 1, "[1 3 6 0 9 2 4 8 7 5]"},
		{"sorted_reverse", 1, "[5 7 4 8 2 0 9 6 1 3]"},
		{"default_every_n:3", 1, "[0 3 6 1 4 7 2 5 8]"},
		{"random", 1, "[2 9 6 4 0 3 1 7 8 5]"},
		{"random", 2, "[4 1 5 0 7 2 3 6 9 8]"},
		{"random:2", 2, "[2 9 6 4 0 3 1 7 8 5]"},
		{"random_sample", 1, "[5 8 9 5 0 0 1 7 6 9]"},
		{"laplace", 1, "[6 9 0 2 4 5 7 8 3 1]"},
		{"sort_bin_shuffle:3", 1, "[4 8 7 5 3 1 6 9 0 2]"},
		{"sort_bin_shuffle_x2:.3", 1, "[5 4 8 7 1 6 3 2 9 0]"},
	} {
		if got := fmt.Sprint(entriesOf(t, mustPlan(t, index, Config{Order: c.order}, Job{}, c.epoch), 0)); got != c.want {
			t.Errorf("%s, epoch %d: got %s, want %s", c.order, c.epoch, got, c.want)
		}
	}
}

func TestOrdersSortByDataElseTheFirstSequence(t *testing.T) {
	scalar, up, down := Lengths{Field: "scalar"}, Lengths{"up", []int32{1, 2}}, Lengths{"data", []int32{2, 1}}
	for _, c := range []struct {
		fields []Lengths
		sortBy string
		first  uint32
	}{
		{[]Lengths{up, down}, "", 1},
		{[]Lengths{up, down}, "up", 0},
		{[]Lengths{scalar, {"down", down.Values}, up}, "", 1},
	} {
		plan := mustPlan(t, &Index{Len: 2, Fields: c.fields}, Config{Order: "sorted", SortBy: c.sortBy}, Job{}, 1)
		if got := entriesOf(t, plan, 0); got[0] != c.first {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestRadixSortIsAStableSort(t *testing.T) {
	var s sorter
	rapid.Check(t, func(t *rapid.T) {
		most := rapid.SampledFrom([]int32{0, 3, 5000, math.MaxInt32}).Draw(t, "most")
		lengths, sign := rapid.SliceOf(rapid.Int32Range(0, most)).Draw(t, "lengths"), rapid.SampledFrom([]int{1, -1}).Draw(t, "sign")
		got, want := counting(len(lengths)), counting(len(lengths))
		s.byLength(got, lengths, sign < 0)
		slices.SortStableFunc(want, func(a, b uint32) int { return sign * cmp.Compare(lengths[a], lengths[b]) })
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestShuffleIsUniform(t *testing.T) {
	counts := map[[4]uint32]int{}
	for seed := range uint64(24_000) {
		counts[[4]uint32(shuffled(counting(4), keyed.Key(seed)))]++
	}
	for order, n := range counts {
		// Five standard deviations.
		if len(counts) != 24 || n < 845 || n > 1155 {
			t.Errorf("%v came %d times in 24,000, among %d orders", order, n, len(counts))
		}
	}
}

func TestALargeBucketPlanIsAWellMixedPermutationOnAnyNumberOfCores(t *testing.T) {
	index := wordIndex(3*regionSize + 17)
	order := func(cores int) []uint32 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		return entriesOf(t, mustPlan(t, index, Config{Order: "bucket", Batch: Limits{MaxTokens: 512}}, Job{}, 1), 0)
	}
	got := order(1)
	if !slices.Equal(got, order(5)) {
		t.Fatal("the plan depends on the number of cores")
	}
	distance := 0.0
	for i := 1; i < len(got); i++ {
		distance += math.Abs(float64(got[i]) - float64(got[i-1]))
	}
	if mean := distance / float64(len(got)) / float64(len(got)); math.Abs(mean-1.0/3) > 0.003 {
		t.Errorf("neighbours lie %.4f of the data apart; at random it is a third", mean)
	}
	if slices.Sort(got); !slices.Equal(got, counting(index.Len)) {
		t.Error("the plan is no permutation")
	}
}

func TestBucketBatchesAreNearlyFullInEveryField(t *testing.T) {
	const limit = 512
	index := wordIndex(100_000)
	batches := batchesOf(t, mustPlan(t, index, Config{Order: "bucket", Batch: Limits{MaxTokens: limit}}, Job{}, 1), 0)
	for _, field := range index.Fields {
		tokens := make([]int, len(batches))
		for i, batch := range batches {
			for _, entry := range batch {
				tokens[i] += int(field.Values[entry])
			}
		}
		slices.Sort(tokens)
		if low, median := tokens[len(tokens)/20], tokens[len(tokens)/2]; low < limit*75/100 || median < limit*85/100 {
			t.Errorf("%s: of %d tokens, the median batch has %d and the fifth percentile %d", field.Field, limit, median, low)
		}
	}
}

func TestBucketSharesNoOrderBetweenNeighbouringSeeds(t *testing.T) {
	order := func(seed uint64, epoch int) []uint32 {
		return slices.Sorted(slices.Values(entriesOf(t, mustPlan(t, wordIndex(100), Config{Order: "bucket"}, Job{Seed: seed}, epoch), 0)[:8]))
	}
	if slices.Equal(order(1, 2), order(2, 1)) || slices.Equal(order(1, 1), order(1, 2)) {
		t.Error("two epochs begin alike")
	}
}

func TestBadSettingsAreRefusedWithTheFix(t *testing.T) {
	for _, c := range []struct {
		config Config
		job    Job
		want   string
	}{
		{Config{Order: "laplas:.10"}, Job{}, `did you mean "laplace"`},
		{Config{Order: "laplace:0"}, Job{}, "write laplace:BINS:NTH"},
		{Config{Order: "random:1:2"}, Job{}, "write random:NTH"},
		{Config{Order: "default_every_n"}, Job{}, "write default_every_n:N"},
		{Config{Shard: "stride"}, Job{}, `did you mean "strided"`},
		{Config{DropLast: true}, Job{}, "use strided"},
		{Config{RankShuffle: true}, Job{}, "use strided or contiguous"},
		{Config{SortBy: "date"}, Job{}, `did you mean "data"`},
		{Config{Batch: Limits{FieldTokens: map[string]int{"dat": 3}}}, Job{}, `did you mean "data"`},
		{Config{PartitionEpoch: -1}, Job{}, "partition_epoch is -1"},
		{Config{RepeatEpoch: MaxEntries}, Job{}, "lower repeat_epoch"},
		{Config{Shard: Strided}, Job{Ranks: 2, BatchesPerStep: 3}, "must be a multiple of the ranks"},
	} {
		if _, err := NewPlan(indexOf(1, 2), c.config, c.job, 1); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.config, err, c.want)
		}
	}
}

func FuzzOrder(f *testing.F) {
	for _, order := range append(permutingOrders, "default_every_n:3", "sort_bin_shuffle:2147483647") {
		f.Add(order)
	}
	f.Fuzz(func(t *testing.T, order string) {
		plan, err := NewPlan(wordIndex(20), Config{Order: order}, Job{}, 3)
		if err != nil || strings.HasPrefix(order, "random_sample") || strings.HasPrefix(order, "default_every_n") {
			return
		}
		if got := entriesOf(t, plan, 0); !slices.Equal(slices.Sorted(slices.Values(got)), counting(20)) {
			t.Fatalf("%q gives %v", order, got)
		}
	})
}
