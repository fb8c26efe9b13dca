package sources

import (
	"context"
	"fmt"
	"math"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
)

// Mix is Concat with a weight a part. An epoch takes each of a part's examples weight times
// on average: twice for 2, and a fresh half of them for 0.5. The result is a [pipe.Weighted].
func Mix(parts []pipe.Source, weights []float64) (pipe.Source, error) {
	if len(weights) != len(parts) {
		return nil, fmt.Errorf("a mix of %d sources has %d weights: give one each", len(parts), len(weights))
	}
	return join(context.Background(), parts, numbered(len(parts)), weights)
}

// join concatenates parts. The result has weights if any are given here or in a part.
func join(ctx context.Context, parts []pipe.Source, names []string, weights []float64) (pipe.Source, error) {
	joined, err := concatenate(ctx, parts, names)
	if err != nil {
		return nil, err
	}
	mixed := &mixture{concatenation: joined}
	weighted := weights != nil
	for i, part := range parts {
		weight := 1.0
		if weights != nil {
			weight = weights[i]
		}
		if !(weight >= 0) || math.IsInf(weight, 0) {
			return nil, fmt.Errorf("%s has the weight %v: give a finite number, 0 or more", names[i], weight)
		}
		inner := []sharding.Part{{Len: part.Len(), Weight: 1}}
		if nested, ok := part.(pipe.Weighted); ok {
			inner, weighted = nested.Parts(), true
		}
		for _, run := range inner {
			mixed.runs = append(mixed.runs, sharding.Part{Len: run.Len, Weight: run.Weight * weight})
		}
	}
	if !weighted {
		return joined, nil
	}
	return mixed, nil
}

type mixture struct {
	*concatenation
	runs []sharding.Part
}

func (m *mixture) Parts() []sharding.Part { return m.runs }
