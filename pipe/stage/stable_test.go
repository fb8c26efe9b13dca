package stage_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/pipe/stage"
	"github.com/gopipe/gopipe/sharding"
)

// A checkpoint holds a fingerprint and a position. If this test fails, older checkpoints no longer resume exactly.
func TestFingerprintsOrdersAndMasksStayAsTheyAre(t *testing.T) {
	var examples []map[string]any
	for i := range 12 {
		examples = append(examples, map[string]any{"text": fmt.Sprint("w", i%5, " w"), "n": fmt.Sprint(i), "wave": slices.Repeat([]float32{0.5, -0.25}, 200+50*i)})
	}
	options := training(
		stage.Encode{Field: "text", Vocab: &stage.Vocab{}, Append: "eos"}, stage.Cast{Field: "n", Type: "int32"},
		stage.LogMel{Field: "wave", SampleRate: 8000, Bands: 4}, &stage.Normalize{Field: "wave", Mean: []float64{50, 50, 50, 50}, Std: []float64{1, 1, 1, 1}},
		stage.SpecAugment{Field: "wave", TimeMasks: 1, TimeWidth: 3}, stage.Chunk{Size: 8, Fields: []string{"wave"}}, stage.Subset{Fraction: 0.8},
	)
	options.Plan = sharding.Config{Order: "bucket", Batch: sharding.Limits{MaxTokens: 40}}
	source := rows(t, examples...)
	batch := firstBatch(t, source, options, 3)
	var masked []int
	for row := range batch.Len() {
		masked = append(masked, slices.Index(pipe.RowValues[float32](batch.Column("wave"), row), 0))
	}
	got := fmt.Sprintln(pipetest.Must(pipe.NewDataset(t.Context(), source, options))(t).Fingerprint(), batch.IDs, masked)
	if want := "8fa89fe159081764 [13 7 15 11 4] [24 24 -1 -1 24]\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
