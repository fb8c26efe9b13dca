package pipe_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
)

func Example() {
	ctx := context.Background()
	source, err := pipe.NewMemory(nil,
		pipe.Example{Tag: "long", Fields: map[string]any{"ids": []int32{1, 2, 3}}},
		pipe.Example{Tag: "short", Fields: map[string]any{"ids": []int32{4}}},
		pipe.Example{Tag: "medium", Fields: map[string]any{"ids": []int32{5, 6}}},
	)
	if err != nil {
		log.Panic(err)
	}
	dataset, err := pipe.NewDataset(ctx, source, pipe.DatasetOptions{
		Plan: sharding.Config{Order: "sorted", Batch: sharding.Limits{MaxTokens: 4}},
	})
	if err != nil {
		log.Panic(err)
	}
	defer dataset.Close()
	epoch, err := dataset.Epoch(ctx, sharding.Job{Seed: 1}, 0, 1)
	if err != nil {
		log.Panic(err)
	}
	for share, err := range epoch.Shares(ctx, 0) {
		if err != nil {
			log.Panic(err)
		}
		ids := share.Batches[0].Column("ids")
		fmt.Println("step", share.Step, ids.Lengths, pipe.Values[int32](ids))
		share.Release()
	}
	// Output:
	// step 1 [1 2] [4 0 5 6]
	// step 2 [3] [1 2 3]
}

func ExampleParallelMap() {
	ctx := context.Background()
	words := pipe.From(ctx, slices.Values([]string{"a", "", "bcd", "ef"}))
	words = pipe.Filter(words, func(word string) bool { return word != "" })
	letters := pipe.ParallelMap(ctx, words, 4, func(_ context.Context, word string) ([]byte, error) { return []byte(word), nil })
	for batch, err := range pipe.Prefetch(ctx, pipe.Pad(pipe.Batched(letters, 2), '_'), 2) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(string(batch.Values), batch.Lengths)
	}
	// Output:
	// a__bcd [1 3]
	// ef [2]
}
