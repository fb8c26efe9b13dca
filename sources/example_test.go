package sources_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

func ExampleZip() {
	ctx := context.Background()
	words, _ := pipe.NewMemory(nil, pipe.Example{Tag: "u2", Fields: map[string]any{"word": "dog"}})
	labels, _ := pipe.NewMemory(nil,
		pipe.Example{Tag: "u1", Fields: map[string]any{"label": 4}},
		pipe.Example{Tag: "u2", Fields: map[string]any{"label": 7}})
	source, err := sources.Zip(ctx, words, labels)
	if err != nil {
		log.Fatal(err)
	}
	var batch pipe.Batch
	if err := source.Read(ctx, []int64{0}, &batch); err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.Tags.At(0), batch.Column("word").Text.At(0), pipe.Values[int64](batch.Column("label")))
	// Output: u2 dog [7]
}
