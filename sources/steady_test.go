package sources_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/stage"
	"github.com/gopipe/gopipe/sharding"
	st "github.com/gopipe/gopipe/sources/internal/sourcetest"
)

// The first batches are the smallest, so only the plan can tell how large the buffers must be.
func TestTrainingDataIsReadWithoutAllocatingAsItsBatchesGrow(t *testing.T) {
	const examples, rows, warm, last, runs = 800, 4, 12, 180, 10
	dir := t.TempDir()
	line := func(word string, example int) string { return strings.Repeat(word+" ", 1+example/4) + word }
	for _, word := range []string{"de", "en"} {
		var text strings.Builder
		for example := range examples {
			fmt.Fprintln(&text, line(word, example))
		}
		st.Check(t, os.WriteFile(filepath.Join(dir, word+".txt"), []byte(text.String()), 0o666))
	}
	allocations := func() uint64 {
		source, err := fromYAML(t, dir, "{lines: {de: de.txt, en: en.txt}}")
		st.Check(t, err)
		data, err := pipe.NewDataset(t.Context(), source, pipe.DatasetOptions{
			Training: true, Plan: sharding.Config{Order: "default", Batch: sharding.Limits{MaxSeqs: rows}},
			Map: []pipe.Stage{stage.Encode{Field: "de", Vocab: &stage.Vocab{Split: pipe.Spaces}}},
		})
		st.Check(t, err)
		defer data.Close()
		epoch, err := data.Epoch(t.Context(), sharding.Job{}, 0, 1)
		st.Check(t, err)
		var before, after runtime.MemStats
		for share, err := range epoch.Shares(t.Context(), 0) {
			st.Check(t, err)
			if batch, example := share.Batches[0], share.Step*rows-1; share.Step <= warm || share.Step > last {
				if de, _ := batch.OriginalText("de", rows-1); de != line("de", example) || string(batch.Column("en").TextAt(rows-1, 0)) != line("en", example) {
					t.Fatalf("example %d is read wrongly", example)
				}
			}
			switch share.Step {
			case warm:
				runtime.ReadMemStats(&before)
			case last:
				runtime.ReadMemStats(&after)
			}
			share.Release()
		}
		return after.Mallocs - before.Mallocs
	}
	// The runtime allocates now and then; a buffer that grows does so in every run.
	fewest := allocations()
	for run := 1; run < runs && fewest > 0; run++ {
		fewest = min(fewest, allocations())
	}
	if fewest > 0 {
		t.Errorf("at least %d allocations in each of %d runs", fewest, runs)
	}
}
