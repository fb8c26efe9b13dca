package stage_test

import (
	"path/filepath"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/pipe/stage"
)

func TestStagesOfOneFileShareItsFolderVocabulariesAndStatistics(t *testing.T) {
	env := &stage.Env{Dir: filepath.Dir(file(t, "0\nb\n")), Vocabs: map[string]*stage.Vocab{"words": {File: "list.txt"}}}
	build := func(entries ...string) (stages []pipe.Stage) {
		for i := 0; i < len(entries); i += 2 {
			decode := func(into any) error { return yaml.UnmarshalWithOptions([]byte(entries[i+1]), into, yaml.Strict()) }
			stages = append(stages, pipetest.Must(env.New(entries[i], decode))(t))
		}
		return stages
	}
	entries := []string{"normalize", "{field: x}", "filter", "{tags_file: list.txt}", "encode", "{field: text, vocab: words}", "rename", "{x: y}", "select", "[y, text]"}
	train := rows(t, map[string]any{"x": 1.0, "text": "b"}, map[string]any{"x": 3.0, "text": "c"})
	expectRows(t, train, training(build(entries...)...), "0 y=[-1] text=[1]")
	expectRows(t, rows(t, map[string]any{"x": 7.0, "text": "0"}), pipe.DatasetOptions{Map: build(entries...)}, "0 y=[5] text=[0]")
	expectError(t, train, training(build("normalize", "{field: x, stats: s}", "normalize", "{field: x, stats: s}")...), "another name")

	_, err := env.New("encdoe", nil)
	pipetest.Contains(t, err, `did you mean "encode"`)
	_, err = env.New("encode", func(into any) error { return yaml.Unmarshal([]byte("vocab: word"), into) })
	pipetest.Contains(t, err, `did you mean "words"`)
}

func TestNoStageAcceptsBlankOptionsThatDoNothing(t *testing.T) {
	for _, name := range stage.Names() {
		blank := pipetest.Must(new(stage.Env).New(name, nil))(t)
		if _, err := pipetest.Rows(t, pipetest.Column(t, "x", []float32{1}), training(blank)); (err == nil) != (name == "unique_tags") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
