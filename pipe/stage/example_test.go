package stage_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/stage"
	"github.com/gopipe/gopipe/sharding"
)

func Example() {
	ctx := context.Background()
	source, err := pipe.NewMemory(nil,
		pipe.Example{Fields: map[string]any{"word": "at", "phones": "AE T"}},
		pipe.Example{Fields: map[string]any{"word": "tact", "phones": "T AE K T"}},
	)
	if err != nil {
		log.Panic(err)
	}
	train, err := pipe.NewDataset(ctx, source, pipe.DatasetOptions{
		Training: true,
		Map: []pipe.Stage{
			stage.Encode{Field: "word", Vocab: &stage.Vocab{Split: pipe.Chars}},
			stage.Encode{Field: "phones", Vocab: &stage.Vocab{Split: pipe.Spaces}, Append: "eos"},
		},
		Plan: sharding.Config{Batch: sharding.Limits{MaxTokens: 512}},
	})
	if err != nil {
		log.Panic(err)
	}
	defer train.Close()
	epoch, err := train.Epoch(ctx, sharding.Job{Seed: 1}, 0, 1)
	if err != nil {
		log.Panic(err)
	}
	for share, err := range epoch.Shares(ctx, 0) {
		if err != nil {
			log.Panic(err)
		}
		phones := share.Batches[0].Column("phones")
		fmt.Println(phones.Labels, pipe.Values[int32](phones), phones.Field.Text(pipe.RowValues[int32](phones, 1)))
		share.Release()
	}
	// Output: [<pad> <unk> <bos> <eos> T AE K] [5 4 3 0 0 4 5 6 4 3] T AE K T
}
