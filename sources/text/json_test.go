package text_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gopipe/gopipe/sources"
	st "github.com/gopipe/gopipe/sources/internal/sourcetest"
)

func TestJSONValues(t *testing.T) {
	rows, err := read(t, t.TempDir(), "a.jsonl", `
{"id": 7, "tokens": [5, 6], "x": 1, "frames": [], "t": {"de": "\ud83d\ude00\n"}, "turns": [{"who": "a"}, {}], "big": 18446744073709551615}
{"id": 8, "tokens": null, "x": -Infinity, "frames": [[1, 2.5], null], "t": null, "ok": true}
{"id": 9, "tokens": [], "x": NaN}
{"id": 10, "tokens": [9007199254740993, null], "x": 2e-1, "ok": false}`, sources.Options{Tag: "id"})
	st.Check(t, err)
	st.Equal(t, rows,
		`7: tokens=[5 6] x=1 frames=[] t.de="😀\n" turns.who=["a" null] big=18446744073709551615 ok=null`,
		`8: tokens=null x=-Inf frames=[[1 2.5] [null null]] t.de=null turns.who=null big=null ok=true`,
		`9: tokens=[] x=NaN frames=null t.de=null turns.who=null big=null ok=null`,
		`10: tokens=[9007199254740993 null] x=0.2 frames=null t.de=null turns.who=null big=null ok=false`)
}

func TestJSONRefusals(t *testing.T) {
	limits := sources.Limits{Nesting: 3, Line: 60, Sequence: 32}
	for content, want := range map[string]string{
		`{"a": "x"}`:                       `:2: "a" is a string here, but a number earlier`,
		`{"b": [[1], [1, 2]]}`:             `:2: "b" has an inner list of 2 values where others have 1`,
		`{"a": 1, "a": 2}`:                 `:2: "a" comes twice`,
		`{"a": 99999999999999999999}`:      `:2: "a" has whole numbers that no 64-bit type holds`,
		`{"a":9007199254740993} {"a":0.5}`: `:2: "a" holds 9007199254740993 among fractions`,
		`{"a": 1e999}`:                     `:2: "a" holds 1e999`,
		`{"b": "\ud83d"}`:                  `:2: the escape \ud83d is half a character`,
		`{"b": "cut`:                       `:2: the file is truncated`,
		`{'a': 1}`:                         `:2: not JSON: a key in double quotes`,
		`{"a": 01}`:                        `:2: not JSON`,
		`[1]`:                              `:2: the record is a list`,
		`{"b": [[[[1]]]]}`:                 `:2: values are nested more than 3 deep`,
		`{"b": [1, 2, 3, 4, 5]}`:           `:2: "b" has 5 steps, above the limit of 32 B`,
		`{"b": "` + strings.Repeat("x", 60) + `"}`: `:2: the line or record is longer than 60 B`,
	} {
		_, err := read(t, t.TempDir(), "a.jsonl", "{\"a\": 1}\n"+content, sources.Options{Limits: limits})
		st.Refused(t, err, "a.jsonl"+want)
	}
	_, err := read(t, t.TempDir(), "a.json", `[{"a": 1}, {"a": 2}`, sources.Options{})
	st.Refused(t, err, "truncated")
	_, err = read(t, t.TempDir(), "a.jsonl", "{\"a\": 1}\n{\"b\": 1}", sources.Options{Tag: "a"})
	st.Refused(t, err, `a.jsonl:2: row 1 has no single value in the tag column "a"`)
	_, err = sources.Open(t.Context(), []string{st.Write(t, t.TempDir(), "a.json", `{"text": {"0": "a", "1": "b"}}`)}, sources.Options{})
	st.Refused(t, err, "a.json is one JSON object")
}

func TestAnUnreadableKeyCanBeLeftOut(t *testing.T) {
	rows, err := read(t, t.TempDir(), "a.jsonl", `{"a": 1, "b": 1} {"a": 2, "b": "x"}`, sources.Options{Columns: []string{"a"}})
	st.Check(t, err)
	st.Equal(t, rows, "0: a=1", "1: a=2")
}

func TestAStreamRefusesATypeThatChangesLate(t *testing.T) {
	path := st.Write(t, t.TempDir(), "a.jsonl", strings.Repeat("{\"a\": 1}\n", 40000)+`{"a": 0.5}`)
	_, err := st.Drain(sources.Open(t.Context(), []string{path}, sources.Options{Stream: true}))
	st.Refused(t, err, "a.jsonl: the fields or their types change")
}

func TestAnyRecordSurvivesAnotherWriter(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var content strings.Builder
		var want []string
		w := json.NewEncoder(&content)
		w.SetIndent("", rapid.SampledFrom([]string{"", " "}).Draw(t, "indent"))
		for row := range rapid.IntRange(1, 5).Draw(t, "rows") {
			text, ids, x := rapid.String().Draw(t, "text"), rapid.SliceOfN(rapid.Int64(), 1, 5).Draw(t, "ids"), rapid.Float64Range(-1e15, 1e15).Draw(t, "x")
			st.Check(t, w.Encode(map[string]any{"a": text, "b": ids, "c": []float64{0.5, x}}))
			want = append(want, fmt.Sprintf("%d: a=%q b=%v c=[0.5 %v]", row, text, ids, x))
		}
		rows, err := read(t, dir, "a.jsonl", content.String(), sources.Options{})
		st.Check(t, err)
		st.Equal(t, rows, want...)
	})
}
