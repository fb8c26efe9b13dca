package pipe_test

import (
	"fmt"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
)

func TestMemoryInfersFieldsAndKeepsValues(t *testing.T) {
	source := pipetest.Must(pipe.NewMemory(nil,
		pipe.Example{Fields: map[string]any{"frames": [][]float32{}, "n": 7, "ok": true, "text": "null", "words": []string{"NaN", "007"}}},
		pipe.Example{Fields: map[string]any{"frames": [][]float32{{1, 2}, {3, 4}}, "n": -1, "ok": false, "text": "", "words": []string{}}},
	))(t)
	var signatures []string
	for _, field := range source.Fields() {
		signatures = append(signatures, field.Signature())
	}
	pipetest.Contains(t, signatures, "[float32[time, 2] int64 bool string string[time]]")
	for _, source := range []pipe.Source{source, pipetest.Unindexed(source)} {
		pipetest.Contains(t, pipetest.Must(pipetest.Rows(t, source, pipe.DatasetOptions{}))(t),
			"0 frames=[] n=[7] ok=[1] text=[null] words=[NaN 007]; 1 frames=[1 2 3 4] n=[-1] ok=[0] text=[] words=[]")
	}
}

func TestMemoryRefusesExamplesThatDisagree(t *testing.T) {
	for _, second := range []any{[][]float32{{1}}, [][]float64{{1, 2}}, []float32{1, 2}, "text"} {
		_, err := pipe.NewMemory(nil, pipe.Example{Fields: map[string]any{"x": [][]float32{{1, 2}}}}, pipe.Example{Fields: map[string]any{"x": second}})
		pipetest.Contains(t, err, `(row 1), field "x"`, "float32[time, 2]")
	}
}

func TestTextUndoesEncoding(t *testing.T) {
	labels := []string{"<s>", "</s>", "lo@@", "w", " "}
	for split, want := range map[pipe.Split]string{pipe.Chars: "lo@@ww9", pipe.Spaces: "lo@@ w w 9", "": "lo@@ w w 9", pipe.BPE: "low w 9"} {
		field := pipe.Field{Labels: labels, Split: split}
		if got := field.Text([]int32{0, 2, 3, 3, 9, 1}); got != want {
			t.Errorf("%q: got %q, want %q", split, got, want)
		}
	}
	labelled, bare := pipe.Field{Labels: labels}, pipe.Field{}
	pipetest.Contains(t, fmt.Sprint(labelled.StartID())+fmt.Sprint(labelled.EndID())+fmt.Sprint(bare.EndID()), "0 true1 true0 false")
}
