package stage_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/sharding"
)

func TestMain(m *testing.M) { pipetest.Main(m) }

func training(stages ...pipe.Stage) pipe.DatasetOptions {
	return pipe.DatasetOptions{Training: true, Map: stages}
}

func expectRows(t *testing.T, source pipe.Source, options pipe.DatasetOptions, want string) {
	t.Helper()
	if got, err := pipetest.Rows(t, source, options); err != nil || got != want {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
}

func expectError(t *testing.T, source pipe.Source, options pipe.DatasetOptions, wants ...string) {
	t.Helper()
	_, err := pipetest.Rows(t, source, options)
	pipetest.Contains(t, err, wants...)
}

func firstBatch(t *testing.T, source pipe.Source, options pipe.DatasetOptions, epoch int) *pipe.Batch {
	t.Helper()
	d := pipetest.Must(pipe.NewDataset(t.Context(), source, options))(t)
	return pipetest.Must(pipe.Collect(pipetest.Shares(t, d, sharding.Job{}, 0, epoch, 0)))(t)[0].Batches[0]
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "list.txt")
	return pipetest.Must(path, os.WriteFile(path, []byte(content), 0o600))(t)
}

func rows(t *testing.T, examples ...map[string]any) pipe.Source {
	var list []pipe.Example
	for _, fields := range examples {
		list = append(list, pipe.Example{Fields: fields})
	}
	return pipetest.Must(pipe.NewMemory(nil, list...))(t)
}
