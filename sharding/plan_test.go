package sharding

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAPassUsesEveryEntryExactlyOnceOverAllRanks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index, ranks := drawIndex(t), rapid.IntRange(1, 5).Draw(t, "ranks")
		config := Config{
			Order: rapid.SampledFrom(permutingOrders).Draw(t, "order"), Batch: drawLimits(t),
			Shard:          rapid.SampledFrom([]Mode{Batches, Strided, Contiguous}).Draw(t, "shard"),
			PartitionEpoch: rapid.IntRange(1, 3).Draw(t, "partition"), RepeatEpoch: rapid.IntRange(1, 2).Draw(t, "repeat"),
		}
		job := Job{Seed: rapid.Uint64().Draw(t, "seed"), Ranks: ranks, BatchesPerStep: rapid.IntRange(1, 4).Draw(t, "per step")}
		if config.Shard != Batches {
			job.BatchesPerStep *= ranks
			config.RankShuffle = rapid.Bool().Draw(t, "rank_shuffle")
		}
		var used []uint32
		for part := range config.PartitionEpoch {
			plan := mustPlan(t, index, config, job, config.PartitionEpoch+part+1)
			for rank := range ranks {
				used = append(used, entriesOf(t, plan, rank)...)
			}
		}
		want := slices.Repeat(counting(index.Len), config.RepeatEpoch)
		slices.Sort(want)
		if slices.Sort(used); !slices.Equal(used, want) {
			t.Fatalf("used %v", used)
		}
	})
}

func TestStepsDoNotDependOnTheRanks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index, config := drawIndex(t), Config{Order: rapid.SampledFrom(permutingOrders).Draw(t, "order"), Batch: drawLimits(t), RepeatEpoch: 2}
		job := Job{BatchesPerStep: rapid.IntRange(1, 6).Draw(t, "per step")}
		want := stepsOf(t, mustPlan(t, index, config, job, 1), 0)
		job.Ranks = rapid.IntRange(2, 7).Draw(t, "ranks")
		plan, got := mustPlan(t, index, config, job, 1), make([][]Batch, len(want))
		for rank := range job.Ranks {
			for i, step := range stepsOf(t, plan, rank) {
				if slices.ContainsFunc(step, func(b Batch) bool { return b.Slot%job.Ranks != rank }) {
					t.Fatalf("rank %d has %v", rank, step)
				}
				got[i] = append(got[i], step...)
				slices.SortFunc(got[i], func(a, b Batch) int { return a.Slot - b.Slot })
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func fits(index *Index, limits Limits, batch []uint32) bool {
	if limits.MaxSeqs == 0 && limits.MaxTokens == 0 && limits.FieldTokens == nil {
		return len(batch) <= DefaultMaxSeqs
	}
	for _, field := range index.Fields {
		limit, own := limits.FieldTokens[field.Field]
		if !own {
			limit = limits.MaxTokens
		}
		for _, entry := range batch {
			length := 1
			if field.Values != nil {
				length = int(field.Values[entry])
			}
			if limit > 0 && length*len(batch) > limit {
				return false
			}
		}
	}
	return limits.MaxSeqs == 0 || len(batch) <= limits.MaxSeqs
}

func TestBatchesKeepTheirLimitsAndAreCutGreedily(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index, config := drawIndex(t), Config{Order: rapid.SampledFrom([]string{"random", "bucket"}).Draw(t, "order"), Batch: drawLimits(t)}
		batches := batchesOf(t, mustPlan(t, index, config, Job{}, 1), 0)
		for i, batch := range batches {
			if len(batch) == 0 || len(batch) > 1 && !fits(index, config.Batch, batch) {
				t.Fatalf("%v breaks the limits", batch)
			}
			if config.Order == "random" && i > 0 && fits(index, config.Batch, append(batches[i-1], batch[0])) {
				t.Fatalf("%v had room for %d", batches[i-1], batch[0])
			}
		}
	})
}

func TestShardModes(t *testing.T) {
	for _, c := range []struct {
		name   string
		config Config
		want   string
	}{
		{"strided", Config{Shard: Strided}, "[[0 3 6 9] [1 4 7] [2 5 8]]"},
		{"drop_last", Config{Shard: Strided, DropLast: true}, "[[0 3 6] [1 4 7] [2 5 8]]"},
		{"contiguous", Config{Shard: Contiguous}, "[[0 1 2 3] [4 5 6] [7 8 9]]"},
		{"contiguous parts", Config{Shard: Contiguous, PartitionEpoch: 2}, "[[0 1] [2 3] [4 5]]"},
	} {
		plan := mustPlan(t, wordIndex(10), c.config, Job{Ranks: 3}, 1)
		if got := fmt.Sprint([][]uint32{entriesOf(t, plan, 0), entriesOf(t, plan, 1), entriesOf(t, plan, 2)}); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestRanksOffsetTheirSeeds(t *testing.T) {
	alone := func(n int) []uint32 {
		return entriesOf(t, mustPlan(t, wordIndex(n), Config{Order: "random"}, Job{Seed: 7 + 16127}, 2), 0)
	}
	job := Job{Seed: 7, Ranks: 2}
	if got := entriesOf(t, mustPlan(t, wordIndex(20), Config{Order: "random", Shard: SeedOffset}, job, 2), 1); !slices.Equal(got, alone(20)) {
		t.Errorf("seed_offset: got %v", got)
	}
	got := entriesOf(t, mustPlan(t, wordIndex(20), Config{Shard: Contiguous, RankShuffle: true}, job, 2), 1)
	for i, position := range alone(10) {
		if got[i] != 10+position {
			t.Fatalf("rank_shuffle: got %v", got)
		}
	}
}

func TestTheJobEndsWithTheLastRankOrUnderSeedOffsetTheFirst(t *testing.T) {
	for mode, pick := range map[Mode]func([]int) int{SeedOffset: slices.Min[[]int], Strided: slices.Max[[]int]} {
		plan := mustPlan(t, wordIndex(500), Config{Order: "random", Shard: mode, Batch: Limits{MaxTokens: 40}}, Job{Ranks: 4}, 1)
		var own []int
		for rank := range 4 {
			own = append(own, len(stepsOf(t, plan, rank)))
		}
		if steps, err := plan.Steps(); err != nil || steps != pick(own) || slices.Min(own) == slices.Max(own) {
			t.Errorf("%s: %d steps (%v) for ranks with %v", mode, steps, err, own)
		}
	}
}

func TestRepeatedTagsGoBeforeThePartitionAndTheTagFilterAfterIt(t *testing.T) {
	index := wordIndex(6)
	index.Groups, index.Excluded = []uint32{0, 0, 0, 3, 4, 5}, []bool{4: true, 5: true}
	config := Config{Order: "reverse", PartitionEpoch: 2, RepeatEpoch: 2}
	got := fmt.Sprint(entriesOf(t, mustPlan(t, index, config, Job{}, 1), 0), entriesOf(t, mustPlan(t, index, config, Job{}, 2), 0))
	if got != "[] [3 2 3 2]" {
		t.Errorf("got %s", got)
	}
}

func TestAMixRepeatsAndSamplesItsParts(t *testing.T) {
	index := wordIndex(16)
	index.Parts = []Part{{6, 2}, {10, 0.5}}
	ever := map[uint32]bool{}
	for epoch := 1; epoch <= 12; epoch++ {
		uses, count := map[[2]uint32]bool{}, 0
		for _, batch := range stepsOf(t, mustPlan(t, index, Config{Order: "random"}, Job{}, epoch), 0)[0] {
			for i, entry := range batch.Entries {
				uses[[2]uint32{entry, batch.Occurrences[i]}], ever[entry] = true, true
				count++
				if entry >= 6 && batch.Occurrences[i] > 0 || batch.Occurrences[i] > 1 {
					t.Fatalf("entry %d has occurrence %d", entry, batch.Occurrences[i])
				}
			}
		}
		if count != 17 || len(uses) != 17 || !uses[[2]uint32{0, 1}] || !uses[[2]uint32{5, 1}] {
			t.Fatalf("epoch %d: %v", epoch, uses)
		}
	}
	if len(ever) != 16 {
		t.Errorf("12 epochs saw only %v", ever)
	}
}

func TestASubsetIsFreshEachPassAndIgnoresExcludedEntries(t *testing.T) {
	for _, subset := range []Subset{{Count: 10}, {Fraction: 0.25}} {
		index := wordIndex(50)
		index.Subset, index.Excluded = subset, append(make([]bool, 40), slices.Repeat([]bool{true}, 10)...)
		first, second := entriesOf(t, mustPlan(t, index, Config{}, Job{}, 1), 0), entriesOf(t, mustPlan(t, index, Config{}, Job{}, 2), 0)
		if len(slices.Compact(first)) != 10 || len(second) != 10 || slices.Equal(first, second) || slices.Max(first) >= 40 {
			t.Errorf("%+v: %v, then %v", subset, first, second)
		}
	}
}

func BenchmarkFirstBatch(b *testing.B) {
	for _, c := range []struct {
		name, order string
		n, ranks    int
	}{
		{"laplace/1.3M", "laplace:.1000", 1_300_000, 1},
		{"bucket/10M/1024ranks", "bucket", 10_000_000, 1024},
		{"bucket/100M/1024ranks", "bucket", 100_000_000, 1024},
	} {
		b.Run(c.name, func(b *testing.B) {
			index, config := wordIndex(c.n), Config{Order: c.order, Batch: Limits{MaxTokens: 2048}}
			b.ReportAllocs()
			for b.Loop() {
				schedule, err := mustPlan(b, index, config, Job{Seed: 1, Ranks: c.ranks}, 1).Rank(c.ranks - 1)
				if err != nil || len(schedule.AppendStep(nil, 1)) != 1 {
					b.Fatal("no first batch", err)
				}
			}
		})
	}
}
