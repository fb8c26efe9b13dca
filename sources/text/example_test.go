package text_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	_ "github.com/gopipe/gopipe/sources/text"
)

func Example() {
	ctx := context.Background()
	source, err := sources.Open(ctx, []string{"testdata/words.csv"}, sources.Options{Tag: "id"})
	if err != nil {
		log.Fatal(err)
	}
	var batch pipe.Batch
	if err := source.Read(ctx, []int64{1}, &batch); err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.Tags.At(0), batch.Column("word").Text.At(0), source.Close())
	// Output: w2 dog <nil>
}
