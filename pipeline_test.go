package gopipe_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe"
	"github.com/gopipe/gopipe/pipe"
	_ "github.com/gopipe/gopipe/sources/text"
)

// writeFiles takes names and contents in turn, and returns the path of the first file.
func writeFiles(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, files[0])
}

func load(t *testing.T, text string) (*gopipe.Pipeline, error) {
	t.Helper()
	pipeline, err := gopipe.Load(writeFiles(t, "p.yaml", text,
		"a.tsv", "id\ttext\nx\tab\ny\tb\n", "b.tsv", "id\ttext\nz\tba\n", "c.tsv", "id\tnote\ny\t1\nx\t2\n"))
	if err == nil {
		t.Cleanup(func() { pipeline.Close() })
	}
	return pipeline, err
}

func TestErrorsNameTheLine(t *testing.T) {
	const train = "data:\n  train:\n    source: a.tsv\n"
	for text, want := range map[string]string{
		"":                                                           `p.yaml: not a pipeline file`,
		"seed: 1":                                                    `p.yaml: no datasets are named`,
		"seed: 1\ndate: {}":                                          `p.yaml:2: unknown key "date": did you mean "data"?`,
		"data:\n  source: a.tsv":                                     `p.yaml:2: source belongs to a dataset`,
		"data:\n  source: {path: a.tsv}":                             `p.yaml:2: source belongs to a dataset`,
		"data:\n  train: a.tsv":                                      "p.yaml:2: dataset \"train\" wants a mapping: write `train: {source: a.tsv}`",
		"data:\n  train:\n    order: random":                         `p.yaml:2: this dataset has no source`,
		"data:\n  train:\n    source:":                               `p.yaml:3: "source" has no value`,
		"data:\n  train:\n    source: d.tsv":                         `p.yaml:3: `,
		train + "    order: lapalce":                                 `p.yaml:4: unknown order "lapalce": did you mean "laplace"?`,
		train + "    sort_by: txt":                                   `p.yaml:4: train: sort_by`,
		train + "    invalid: skp":                                   `p.yaml:4: train: unknown invalid`,
		train + "    batch: 32":                                      `p.yaml:4: "batch" wants a mapping`,
		train + "    batch: {max_token: 5}":                          `p.yaml:4: unknown key "max_token": did you mean "max_tokens"?`,
		train + "    batch: {max_seqs: -5}":                          `p.yaml:4: `,
		train + "    map:\n    - selct: [id]":                        `p.yaml:5: unknown stage "selct": did you mean "select"?`,
		train + "    map:\n    -\n":                                  `an item of map must be a stage`,
		train + "    map:\n    - encode:\n      field: text":         `p.yaml:6: "field" stands beside the stage "encode"`,
		train + "    map:\n    - encode:\n        feld: text":        `p.yaml:6: unknown key "feld"`,
		train + "    map:\n    - select: [id]\n    - select: [text]": `p.yaml:6: train: `,
		train + "vocabs:\n  v: {splt: chars}":                        `p.yaml:5: unknown key "splt"`,
		train + "vocabs:\n  v: {split: char}":                        `p.yaml:5: unknown split`,
		train + "train: {batches_per_step: 0}":                       `p.yaml:4: batches_per_step`,
		train + "memory: lots":                                       `p.yaml:4: memory: `,
		train + "limits: {line: 3}":                                  `p.yaml:3: `,
	} {
		pipeline, err := load(t, text)
		if err == nil {
			_, err = pipeline.Dataset(t.Context(), "train")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestSpellingsOfSource(t *testing.T) {
	for source, want := range map[string]string{
		"a.tsv":                           "0 1",
		"'[ab].tsv'":                      "0 1 2",
		"{path: [b.tsv, a.tsv], tag: id}": "z x y",
		"[{path: b.tsv, tag: id}, {path: a.tsv, tag: id}]":                     "z x y",
		"{zip: [c.tsv, a.tsv], tag: id}":                                       "y x",
		"{mix: [{path: b.tsv, weight: 2}, {path: a.tsv, weight: 0}], tag: id}": "z z",
	} {
		pipeline, err := load(t, "data:\n  train:\n    source: "+source)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(tags(t, pipeline), " "); got != want {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func tags(t *testing.T, pipeline *gopipe.Pipeline) (tags []string) {
	t.Helper()
	dataset, err := pipeline.Dataset(t.Context(), "train")
	if err != nil {
		t.Fatal(err)
	}
	epoch, err := dataset.Epoch(t.Context(), pipeline.Job(1), 0, 1)
	if err != nil {
		t.Fatal(err)
	}
	shares, err := pipe.Collect(epoch.Outline(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	for _, share := range shares {
		for _, batch := range share.Batches {
			for row := range batch.Len() {
				tags = append(tags, batch.Tags.At(row))
			}
		}
	}
	return tags
}

func TestTrainingDataIsOpenedOnlyForWhatIsBuiltFromIt(t *testing.T) {
	pipeline, err := load(t, `
vocabs:
  built: {split: chars}
  given: {split: chars, labels: [a, b]}
data:
  train: {source: missing.tsv, map: [encode: {field: text, vocab: built}]}
  dev: {source: b.tsv, map: [encode: {field: text, vocab: built}]}
  test: {source: b.tsv, map: [encode: {field: text, vocab: given}]}
`)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := pipeline.Dataset(t.Context(), "dev"); err == nil || !strings.Contains(err.Error(), "missing.tsv") {
		t.Errorf("dev needs the training data, but got %v", err)
	}
	first, err := pipeline.Dataset(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := pipeline.Dataset(t.Context(), "test"); again != first {
		t.Error("the dataset was opened twice")
	}
	if err := pipeline.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := pipeline.Dataset(t.Context(), "test"); err == nil {
		t.Error("a closed pipeline opened a dataset")
	}
}
