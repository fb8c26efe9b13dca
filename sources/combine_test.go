package sources_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gopipe/gopipe/internal/config"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/sources"
	st "github.com/gopipe/gopipe/sources/internal/sourcetest"
)

func single(t *testing.T, field pipe.Field, value any) pipe.Source {
	field.Name = "x"
	source, err := pipe.NewMemory([]pipe.Field{field}, pipe.Example{Fields: map[string]any{"x": value}})
	st.Check(t, err)
	return source
}

func fromYAML(t *testing.T, dir, text string) (pipe.Source, error) {
	node, err := config.Parse("pipeline.yaml", []byte("source: "+text))
	st.Check(t, err)
	var spec sources.Spec
	st.Check(t, node.Get("source").Decode(&spec))
	return spec.Open(t.Context(), dir)
}

func TestConcatWidensWithoutLoss(t *testing.T) {
	source, err := sources.Concat(
		single(t, pipe.Field{Type: pipe.Uint8}, uint8(200)),
		single(t, pipe.Field{Type: pipe.Int8, Sequence: true}, []int8{-1, 2}),
		single(t, pipe.Field{Type: pipe.Int16}, nil))
	st.Check(t, err)
	st.Equal(t, []string{source.Fields()[0].Signature()}, "int16[time]")
	st.Equal(t, st.Read(t, source, 0), "0: x=[200]")
	rows, err := st.Drain(source, nil)
	st.Check(t, err)
	st.Equal(t, rows, "0: x=[200]", "0: x=[-1 2]", "0: x=null")
}

func TestConcatRefusesWhatDoesNotFit(t *testing.T) {
	first := pipe.Field{Type: pipe.Int64, Sequence: true, Labels: []string{"a", "b"}, SampleRate: 8000}
	for want, other := range map[string]pipe.Field{
		`has another vocabulary (id 1 is "c", not "b")`: {Type: pipe.Int64, Labels: []string{"a", "c"}},
		"has another vocabulary (3 classes, not 2)":     {Type: pipe.Int64, Classes: 3},
		"is float32, not int64[time]":                   {Type: pipe.Float32},
		"is uint64, not int64[time]":                    {Type: pipe.Uint64},
		"is int64[2], not int64[time]":                  {Type: pipe.Int64, Shape: []int{2}},
		"is sampled at 16000 Hz":                        {Type: pipe.Int64, SampleRate: 16000},
	} {
		_, err := sources.Concat(single(t, first, nil), single(t, other, nil))
		st.Refused(t, err, "source 2", `"x" `+want)
	}
}

// announced records what a source is told to expect.
type announced struct {
	pipe.Source
	ids []int64
}

func (a *announced) Expect(ids []int64) { a.ids = ids }

func TestAnyCutIntoPartsAndAnyShuffleOfAZipReadTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "rows")
		build := func(field string, rows []int64) *announced {
			examples := make([]pipe.Example, len(rows))
			for i, row := range rows {
				examples[i] = pipe.Example{Tag: fmt.Sprint("u", row), Fields: map[string]any{field: slices.Repeat([]int64{row}, int(row%4))}}
			}
			source, err := pipe.NewMemory([]pipe.Field{{Name: field, Type: pipe.Int64, Sequence: true}}, examples...)
			st.Check(t, err)
			return &announced{Source: source}
		}
		all := make([]int64, n)
		for i := range all {
			all[i] = int64(i)
		}
		cut, order := rapid.IntRange(0, n).Draw(t, "cut"), rapid.Permutation(append(slices.Clone(all), 99)).Draw(t, "order")
		tail, other := build("a", all[cut:]), build("b", order)
		lead, err := sources.Concat(build("a", all[:cut]), tail)
		st.Check(t, err)
		source, err := sources.Zip(t.Context(), lead, other)
		st.Check(t, err)

		ids := rapid.SliceOfN(rapid.SampledFrom(all), 0, 9).Draw(t, "ids")
		var want, wantB []string
		var inTail, inOther []int64
		for _, id := range ids {
			values := slices.Repeat([]int64{id}, int(id%4))
			want, wantB = append(want, fmt.Sprintf("u%d: a=%v b=%[2]v", id, values)), append(wantB, fmt.Sprintf("u%d: b=%v", id, values))
			if inOther = append(inOther, int64(slices.Index(order, id))); id >= int64(cut) {
				inTail = append(inTail, id-int64(cut))
			}
		}
		if source.(pipe.Lookahead).Expect(ids); !slices.Equal(tail.ids, inTail) || !slices.Equal(other.ids, inOther) {
			t.Fatalf("announced %v and %v, want %v and %v", tail.ids, other.ids, inTail, inOther)
		}
		st.Equal(t, st.Read(t, source, ids...), want...)
		st.Equal(t, st.Read(t, source.(pipe.Projector).Project([]string{"b"}), ids...), wantB...)
		_, err = st.Drain(source, nil)
		st.Check(t, err)
	})
}

func specFolder(t *testing.T) string {
	return folder(t,
		"a.csv", "id,data\nu1,x\nu2,y\n", "b.jsonl", `{"id":"u3","data":3} {"id":"u2","data":2} {"id":"u1","data":1}`, "twice.csv", "id,z\nu1,1\nu1,2\n",
		"1.de", "ja\n\n", "1.en", "yes\r\nblank\r\n", "2.de", "a\tb", "2.en", "{\"c\"\n", "short.en", "yes\n")
}

func TestSpecs(t *testing.T) {
	dir := specFolder(t)
	for text, want := range map[string][]string{
		`a.csv`: {`0: id="u1" data="x"`, `1: id="u2" data="y"`},
		`[{path: a.csv, columns: id}, {path: twice.csv, columns: [id]}]`:  {`0: id="u1"`, `1: id="u2"`, `2: id="u1"`, `3: id="u1"`},
		`{tag: id, zip: [a.csv, {path: b.jsonl, rename: {data: label}}]}`: {`u1: data="x" label=1`, `u2: data="y" label=2`},
		`{zip: [a.csv, {path: twice.csv, columns: z}], columns: [z, id]}`: {`0: id="u1" z="1"`, `1: id="u2" z="2"`},
		`{lines: {de: "[12].de", en: [1.en, 2.en]}}`:                      {`0: de="ja" en="yes"`, `1: de="" en="blank"`, `2: de="a\tb" en="{\"c\""`},
	} {
		rows, err := st.Drain(fromYAML(t, dir, text))
		st.Check(t, err)
		st.Equal(t, rows, want...)
	}
}

func TestSpecsRefuse(t *testing.T) {
	dir := specFolder(t)
	for text, want := range map[string]string{
		`{tag: id, zip: [a.csv, b.jsonl]}`:                            `a.csv and b.jsonl both have a field "data"`,
		`{tag: id, zip: [{path: b.jsonl, rename: {data: n}}, a.csv]}`: `a.csv lacks the tag "u3" of b.jsonl`,
		`{tag: id, zip: [a.csv, twice.csv]}`:                          `twice.csv has the tag "u1" twice, in rows 0 and 1`,
		`{zip: [short.en, a.csv]}`:                                    "both are tagged by row number",
		`{zip: [{path: a.csv, tag: id}, 1.en]}`:                       "tags of 1.en are row numbers",
		`{zip: [{mix: [a.csv]}, 1.en]}`:                               "is a mix inside a zip",
		`{lines: {de: 1.de, en: short.en}}`:                           "short.en has 1 lines, but",
		`{lines: {de: "*.de", en: 1.en}}`:                             "en has 1 files, but de has 2",
		`[{path: a.csv, weight: 2}]`:                                  "not a member of a mix",
		`{mix: [{path: a.csv, weight: -1}]}`:                          "a.csv has the weight -1",
		`{path: a.csv, zip: [1.en]}`:                                  "only one of",
		`{path: a.csv, rename: {id: data}}`:                           `two fields would be called "data"`,
		`{path: a.csv, columns: dta}`:                                 `did you mean "data"?`,
		`{path: a.csv, memory: 256}`:                                  "add a unit",
		`{path: [a.csv, a.csv], stream: true}`:                        "is a stream without an index",
	} {
		_, err := fromYAML(t, dir, text)
		st.Refused(t, err, want)
	}
}

func TestWeightsOfNestedMixesMultiply(t *testing.T) {
	source, err := fromYAML(t, specFolder(t), `[1.de, {mix: [{path: short.en, weight: 2}, {weight: 0.5, mix: [1.en, {path: 1.de, weight: 3}]}]}]`)
	st.Check(t, err)
	defer source.Close()
	want := []sharding.Part{{Len: 2, Weight: 1}, {Len: 1, Weight: 2}, {Len: 2, Weight: 0.5}, {Len: 2, Weight: 1.5}}
	if got := source.(pipe.Weighted).Parts(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	st.Equal(t, st.Read(t, source, 5, 2), `5: text="ja"`, `2: text="yes"`)
}

func TestShardsOfAFileReadAsTheWholeFileDoes(t *testing.T) {
	records := []string{
		`{"ids": [], "frames": [], "name": null, "x": 1, "n": null}`,
		`{"ids": [1, 2], "frames": [[1.5, 2]], "name": "a", "x": 0.5, "n": 7}`,
		`{"ids": null, "frames": null, "name": null, "x": null, "n": null}`,
		`{"ids": [3], "frames": [[3, 4], [5, null]], "name": "", "x": -3, "n": 8}`,
	}
	files := []string{"whole.jsonl", strings.Join(records, "\n"), "large.jsonl", `{"x": 9007199254740993}`}
	for i, record := range records {
		files = append(files, fmt.Sprintf("part%d.jsonl", i), record)
	}
	dir := folder(t, files...)
	want, err := st.Drain(fromYAML(t, dir, "whole.jsonl"))
	st.Check(t, err)
	source, err := fromYAML(t, dir, "part*.jsonl")
	st.Check(t, err)
	for id := range want {
		st.Equal(t, st.Read(t, source, int64(id)), want[id])
	}
	st.Equal(t, st.Read(t, source.(pipe.Projector).Project([]string{"ids", "x"}), 2, 0, 3), "2: ids=null x=null", "0: ids=[] x=1", "3: ids=[3] x=-3")
	rows, err := st.Drain(source, nil)
	st.Check(t, err)
	st.Equal(t, rows, want...)
	_, err = fromYAML(t, dir, "{path: [part1.jsonl, large.jsonl], columns: x}")
	st.Refused(t, err, `large.jsonl does not fit`, `"x" is int64, not float64`)
}
