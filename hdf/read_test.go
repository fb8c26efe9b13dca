package hdf_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/hdf/internal/array"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

func TestFixturesReadAsH5pyWroteThem(t *testing.T) {
	t.Chdir("testdata")
	for name, layout := range map[string]string{
		"types.h5": "", "storage.h5": "", "external.h5": "", "nextgen.hdf": "", "sequences.h5": "sequences", "groups.h5": "groups",
		"big-endian.hdf": "", "reserved-rows.hdf": "", "one-axis-lengths.hdf": "", "fixed-tags.hdf": "",
	} {
		t.Run(name, func(t *testing.T) {
			source := open(t, name, sources.Options{Layout: layout})
			want, ids := expectedRows(t, strings.TrimSuffix(name, filepath.Ext(name))+".jsonl"), count(source.Len())
			slices.Reverse(ids)
			slices.Reverse(want)
			rows, err := readRows(t, source, ids)
			check(t, err)
			wantRows(t, rows, want)

			var batch pipe.Batch
			check(t, source.Read(t.Context(), count(source.Len()), &batch))
			for _, column := range batch.Columns {
				if lengths := must(source.Lengths(t.Context(), column.Name)); !slices.Equal(lengths, column.Lengths) {
					t.Errorf("%s: Lengths gives %v, Read %v", column.Name, lengths, column.Lengths)
				}
			}
		})
	}
}

func TestFiveThousandVariableLengthTags(t *testing.T) {
	want := make([]row, 5000)
	for i := range want {
		want[i] = row{fmt.Sprint(i), map[string]any{"data": []any{int64(i % 7)}}}
	}
	want[0].Tag, want[1].Tag, want[2].Tag = "a", "größe/7", ""
	wantRows(t, must(readAll(t, "testdata/variable-tags.hdf", sources.Options{})), want)
}

func TestStringAttributesHaveNoPadding(t *testing.T) {
	file := must(array.Open("testdata/nextgen.hdf", sources.Options{}.WithDefaults().Limits))
	defer file.Close()
	for path, want := range map[string]string{"streams/ids": "größe", "streams/frames": "feature_sequence", "streams": ""} {
		if got := must(file.Text(path, "parser")); got != want {
			t.Errorf("%s: %q, want %q", path, got, want)
		}
	}
}

func TestClassesAndLabels(t *testing.T) {
	for _, c := range []struct{ file, field, want string }{
		{"labels.hdf", "data", "300 []"},
		{"labels.hdf", "dense", `0 ["no" "yes"]`},
		{"labels.hdf", "dummy", "0 []"},
		{"labels.hdf", "named", `3 ["a" "größe/7" ""]`},
		{"labels.hdf", "numbered", "2 []"},
		{"nextgen.hdf", "ids", `2 ["no" "yes"]`},
		{"types.h5", "enum", `3 ["red" "green" "blue"]`},
	} {
		field := open(t, "testdata/"+c.file, sources.Options{Columns: []string{c.field}}).Fields()[0]
		if got := fmt.Sprintf("%d %q", field.Classes, field.Labels); got != c.want {
			t.Errorf("%s, %s: %s, want %s", c.file, c.field, got, c.want)
		}
	}
}

func TestTagsFromAColumnOrTheRowNumber(t *testing.T) {
	for _, c := range []struct {
		options sources.Options
		want    string
	}{
		{sources.Options{Tag: "text"}, "größe/7"},
		{sources.Options{Tag: "big.u8"}, "18446744073709551615"},
		{sources.Options{Tag: "int24"}, "-442"},
		{sources.Options{FirstRow: 10}, "11"},
	} {
		c.options.Columns = []string{"bool"}
		wantRows(t, must(readAll(t, "testdata/types.h5", c.options))[1:2], []row{{c.want, map[string]any{"bool": false}}})
	}
}

func TestColumnsLeavesOutWhatCannotBeRead(t *testing.T) {
	rows := must(readAll(t, "testdata/bad-columns.h5", sources.Options{Tag: "id", Columns: []string{"x"}}))
	wantRows(t, rows, []row{{"7", map[string]any{"x": 0.5}}, {"8", map[string]any{"x": 1.5}}})
}

func TestProjectReadsOnlyTheNamedFields(t *testing.T) {
	source := open(t, "testdata/one-axis-lengths.hdf", sources.Options{}).(pipe.Projector)
	wantRows(t, must(readRows(t, source.Project([]string{"x"}), []int64{1})), []row{{"1", map[string]any{"x": []any{int64(6)}}}})
	wantRows(t, must(readRows(t, source.Project(nil), []int64{1})), []row{{Tag: "1"}})
}
