package jsonl

import (
	"encoding/json"
	"math"
	"strconv"
	"testing"

	"github.com/gopipe/gopipe/pipe"
)

func TestExamples(t *testing.T) {
	var batch pipe.Batch
	batch.Reset([]pipe.Field{
		{Name: "x", Type: pipe.Float32, Sequence: true, Shape: []int{2}},
		{Name: "n", Type: pipe.Uint64},
		{Name: "w\"", Type: pipe.String, Sequence: true},
	}, []int64{0, 1})
	batch.Tags.AppendString("größe\x1b\u202e")
	batch.Tags.AppendString("")
	x, n, w := &batch.Columns[0], &batch.Columns[1], &batch.Columns[2]
	copy(x.Lengths, []int32{3, 0})
	copy(w.Lengths, []int32{0, 2})
	for i := range batch.Columns {
		batch.Columns[i].Layout()
	}
	copy(pipe.RowValues[float32](x, 0), []float32{0.1, 3, float32(math.NaN()), float32(math.Inf(-1)), 0, 1e-9})
	x.Nulls = []pipe.Null{{Row: 0, Value: 4}, {Row: 1, Value: pipe.WholeRow}}
	copy(pipe.Values[uint64](n), []uint64{math.MaxUint64, 0})
	w.Text.AppendString("null")
	w.Text.AppendString("a\n\xff")

	const want = `{"tag": "größe\u001b\u202e", "fields": {"x": [[0.1, 3.0], ["NaN", "-Infinity"], [null, 1e-09]], "n": 18446744073709551615, "w\"": []}}
{"tag": "", "fields": {"x": null, "n": 0, "w\"": ["null", "a\n�"]}}
`
	if got := AppendExample(AppendExample(nil, &batch, 0), &batch, 1); string(got) != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func FuzzReadsBack(f *testing.F) {
	f.Add("a\"\\\x00\x7f\u0085\U0001F600\xc3", 1e21)
	f.Fuzz(func(t *testing.T, text string, x float64) {
		var got string
		if err := json.Unmarshal(AppendString(nil, []byte(text)), &got); err != nil || got != string([]rune(text)) {
			t.Errorf("%q reads back as %q, %v", text, got, err)
		}
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return
		}
		written := appendFloat(nil, x, 64)
		if back, err := strconv.ParseFloat(string(written), 64); err != nil || back != x || !json.Valid(written) {
			t.Errorf("%v is written as %s", x, written)
		}
	})
}
