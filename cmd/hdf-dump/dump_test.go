package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/pipe"
)

func TestFeaturesLabelsAndStringsAreKept(t *testing.T) {
	t.Chdir(t.TempDir())
	create(t, "rows.jsonl", `{"id": "a/1", "features": [[0.5, 1], [2, 3]], "labels": [4, 7], "text": "null"}
{"id": "b", "features": [[4, 5.5]], "labels": [], "text": "007 語"}
`)
	for _, compress := range []string{"none", "gzip", "zstd"} {
		dump(t, "rows.jsonl", "out.hdf", "--tag", "id", "--input", "features", "--compress", compress, "--force").want(t, 0, "wrote 2 of 2 sequences to out.hdf")
		got := read(t, "out.hdf")
		text := fmt.Sprintln(got.Tags.At(0), pipe.RowValues[float64](got.Column("data"), 1), pipe.RowValues[int64](got.Column("labels"), 0),
			got.Column("labels").Lengths, got.Column("text").Text.At(0), got.Column("text").Text.At(1))
		if want := "a/1 [4 5.5] [4 7] [2 0] null 007 語\n"; text != want {
			t.Errorf("%s: got %s, want %s", compress, text, want)
		}
	}
}

func TestADumpOfADumpIsTheSameFile(t *testing.T) {
	inNewFolder(t, 3000)
	dump(t, "in.hdf", "packed.hdf", "--compress", "zstd").want(t, 0, "3000 of 3000")
	dump(t, "packed.hdf", "out.hdf").want(t, 0, "3000 of 3000")
	if !bytes.Equal(must(os.ReadFile("in.hdf")), must(os.ReadFile("out.hdf"))) {
		t.Error("the files differ")
	}
}

func TestAPipelineKeepsItsVocabularies(t *testing.T) {
	t.Chdir(t.TempDir())
	create(t, "words.tsv", "word\tphones\nab\tX Y\nb\tY\nbab\tY X Y\n")
	create(t, "p.yaml", `
vocabs: {letters: {split: chars}, phones: {split: spaces}}
data:
  train:
    source: words.tsv
    map: [encode: {field: word, vocab: letters}, encode: {field: phones, vocab: phones}, filter: {field: word, min_length: 2}]
`)
	dump(t, "p.yaml", "out.hdf", "--input", "word", "--set", "data.train.order=reverse").want(t, 0, "wrote 2 of 3 sequences")
	got := read(t, "out.hdf")
	word, phones := got.Column("data"), got.Column("phones")
	if text := word.Field.Text(pipe.RowValues[int32](word, 0)) + "/" + phones.Field.Text(pipe.RowValues[int32](phones, 0)); text != "bab/Y X Y" {
		t.Errorf("the first example is %s", text)
	}
}

func TestWhichSequencesAreWritten(t *testing.T) {
	inNewFolder(t, 10)
	create(t, "tags.txt", "7\n2\n")
	create(t, "half.yaml", "data: {dev: {source: in.hdf, partition_epoch: 2, batch: {max_seqs: 2}}}")
	dict := func(options string) string { return "{'class': 'HDFDataset', 'files': ['in.hdf'], " + options + "}" }
	// The random orders are those of NumPy's RandomState(1), (3) and (7).
	for want, args := range map[string][]string{
		"2 3 4 of 10":               {"in.hdf", "--start_seq", "2", "--end_seq", "4"},
		"0 of 10":                   {"in.hdf", "--end-seq=0"},
		"9 0 of 20":                 {"in.hdf,in.hdf", "--start_seq", "9", "--end_seq", "10"},
		"8 9 of 20":                 {"in.hdf", "in.hdf", "--start_seq", "18", "--end_seq", "99"},
		"6 7 8 of 10":               {"half.yaml", "--epoch", "2", "--start_seq", "1", "--end_seq", "3"},
		"1 6 3 8 0 5 2 7 4 9 of 10": {dict("'seq_ordering': 'sorted', 'use_cache_manager': True, 'partition_epoch': None")},
		"5 6 7 8 9 of 10":           {dict("'partition_epoch': 2"), "--epoch", "2"},
		"2 7 of 10":                 {dict("'seq_list_filter_file': 'tags.txt'")},
		"2 9 6 4 0 3 1 7 8 5 of 10": {"HDFDataset:files=['in.hdf'], seq_ordering='random'"},
		"5 4 1 2 9 6 7 0 3 8 of 10": {dict("'seq_ordering': 'random', 'random_seed_offset': 1"), "--epoch", "2"},
		"9 7 3 6 4 of 10":           {dict("'seq_ordering': 'random', 'fixed_random_seed': 7, 'partition_epoch': 2"), "--epoch", "6"},
		"5 6 of 10":                 {dict("'_num_shards': 3, '_shard_index': 1"), "--start_seq", "1"},
		"1 2 of 20":                 {"dict(files=['in.hdf', 'in.hdf'], unique_seq_tags=True, class='HDFDataset')", "--start_seq", "1", "--end_seq", "2"},
	} {
		tags, total, _ := strings.Cut(want, " of ")
		dump(t, append(args, "out.hdf", "--force")...).want(t, 0, fmt.Sprintf("wrote %d of %s sequences", len(strings.Fields(tags)), total))
		got := read(t, "out.hdf")
		for i, tag := range strings.Fields(tags) {
			if text := got.Column("text").Text.At(i); got.Tags.At(i) != tag || text != "größe "+tag {
				t.Errorf("%q: example %d is %s with %q, want %s", args, i, got.Tags.At(i), text, tag)
			}
		}
	}
}

func TestStartSeqFarIntoTheEpoch(t *testing.T) {
	inNewFolder(t, 3000)
	for _, first := range []int{1024, 2047} {
		dump(t, "in.hdf", "out.hdf", "--force", "--start_seq", fmt.Sprint(first), "--end_seq", fmt.Sprint(first+1)).want(t, 0, "wrote 2 of 3000")
		got := read(t, "out.hdf")
		if want := []int32{int32((2+3*first)%5 + 1), int32((5+3*first)%5 + 1)}; got.Tags.At(0) != fmt.Sprint(first) || !slices.Equal(got.Column("data").Lengths, want) {
			t.Errorf("from %d: the first is %s, with the lengths %v", first, got.Tags.At(0), got.Column("data").Lengths)
		}
	}
}

func TestRefusals(t *testing.T) {
	inNewFolder(t, 10)
	create(t, "null.jsonl", `{"ids": [5, 6]}`+"\n"+`{"ids": [7, null]}`+"\n")
	create(t, "setup", "#!rnn.py\ntrain = {}\n")
	create(t, "two.yaml", "data: {a: {source: in.hdf}, b: {source: in.hdf}}")
	for _, c := range []struct {
		status int
		want   string
		args   []string
	}{
		{2, "OUT", nil},
		{2, "before --start_seq", []string{"in.hdf", "--start_seq", "3", "--end_seq", "2"}},
		{2, "epochs count from 1", []string{"in.hdf", "--epoch", "0"}},
		{2, `did you mean "zstd"`, []string{"in.hdf", "--compress", "zst"}},
		{2, "choose one with --dataset", []string{"two.yaml"}},
		{2, `did you mean "seq_ordering"`, []string{"{'class': 'HDFDataset', 'files': ['in.hdf'], 'seq_orderng': 'sorted'}"}},
		{2, `"window" is 3`, []string{"{'class': 'HDFDataset', 'files': ['in.hdf'], 'window': 3}"}},
		{2, "no Python is run", []string{"{'class': 'HDFDataset', 'files': glob('*')}"}},
		{1, "LmDataset needs RETURNN", []string{"{'class': 'LmDataset', 'corpus_file': 'a.txt'}"}},
		{1, "(?s)runs no Python.*'class': 'HDFDataset'", []string{"setup"}},
		{1, "only 10 sequences", []string{"in.hdf", "--start_seq", "10"}},
		{1, "missing.hdf", []string{"missing.hdf"}},
		{1, `did you mean "text"`, []string{"in.hdf", "--input", "txt"}},
		{1, `"ids" of example "1" holds a null`, []string{"null.jsonl"}},
	} {
		dump(t, append(c.args, "out.hdf")...).want(t, c.status, c.want)
		wantFiles(t, "in.hdf", "null.jsonl", "setup", "two.yaml")
	}
}
