package parquet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	_ "github.com/gopipe/gopipe/sources/parquet"
)

// The file was written by pyarrow, with a string, a list of durations and a JSON column.
func Example() {
	ctx := context.Background()
	source, err := sources.Open(ctx, []string{"testdata/words.parquet"}, sources.Options{Tag: "word"})
	if err != nil {
		log.Fatal(err)
	}
	var batch pipe.Batch
	if err := source.Read(ctx, []int64{1}, &batch); err != nil {
		log.Fatal(err)
	}
	fmt.Println(batch.Tags.At(0), pipe.Values[int64](batch.Column("pauses")), batch.Column("notes").Text.At(0), source.Close())
	// Output: dog [2 3] [] <nil>
}
