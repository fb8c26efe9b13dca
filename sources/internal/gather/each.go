package gather

import (
	"context"

	"github.com/gopipe/gopipe/pipe"
)

// Each reads a whole source in order. A batch is valid until visit returns.
func Each(ctx context.Context, source pipe.Source, visit func(*pipe.Batch) error) error {
	const rows = 256
	var batch pipe.Batch
	ids := make([]int64, 0, rows)
	for start := 0; start < source.Len(); start += rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		ids = ids[:0]
		for id := start; id < min(start+rows, source.Len()); id++ {
			ids = append(ids, int64(id))
		}
		if err := source.Read(ctx, ids, &batch); err != nil {
			return err
		}
		if err := visit(&batch); err != nil {
			return err
		}
	}
	return nil
}
