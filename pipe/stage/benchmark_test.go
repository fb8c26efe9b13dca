package stage_test

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/lines"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/pipe/stage"
	"github.com/gopipe/gopipe/sharding"
)

func readEpoch(b *testing.B, d *pipe.Dataset) {
	for share, err := range pipetest.Shares(b, d, sharding.Job{}, 0, 1, 0) {
		if err != nil {
			b.Fatal(err)
		}
		share.Release()
	}
}

func BenchmarkG2P(b *testing.B) {
	path := filepath.Join(testenv.Shared(b), "data", "cmudict", "train.tsv.gz")
	table := pipetest.Must(lines.Parse(path, func(text string) (string, error) { return text, nil }))(b)
	var examples []pipe.Example
	for _, line := range strings.Split(strings.TrimSpace(table), "\n")[1:] {
		word, phones, _ := strings.Cut(line, "\t")
		examples = append(examples, pipe.Example{Fields: map[string]any{"word": word, "phones": phones}})
	}
	source := pipetest.Must(pipe.NewMemory(nil, examples...))(b)
	open := func(b *testing.B) *pipe.Dataset {
		options := training(stage.Encode{Field: "word", Vocab: &stage.Vocab{Split: pipe.Chars}}, stage.Encode{Field: "phones", Vocab: &stage.Vocab{}, Append: "eos"})
		options.Plan = sharding.Config{Order: "bucket", Batch: sharding.Limits{MaxTokens: 512}}
		d := pipetest.Must(pipe.NewDataset(b.Context(), source, options))(b)
		pipetest.Must(d.Epoch(b.Context(), sharding.Job{}, 0, 1))(b)
		return d
	}
	b.Run("vocabularies, index and plan", func(b *testing.B) {
		for b.Loop() {
			open(b)
		}
	})
	b.Run("epoch", func(b *testing.B) {
		d := open(b)
		b.ReportAllocs()
		for b.Loop() {
			readEpoch(b, d)
		}
	})
}

func BenchmarkSpeechFeatures(b *testing.B) {
	const rate, seconds, clips = 16000, 5, 64
	wave, waves := make([]float32, rate*seconds), make([]any, clips)
	for i := range wave {
		wave[i] = float32(math.Sin(1e-5 * float64(i*i)))
	}
	for i := range waves {
		waves[i] = wave
	}
	options := training(stage.LogMel{Field: "wave", SampleRate: rate}, &stage.Normalize{Field: "wave"}, stage.SpecAugment{Field: "wave", FreqMasks: 2, FreqWidth: 27})
	options.Plan.Batch.MaxSeqs = 4
	d := pipetest.Must(pipe.NewDataset(b.Context(), pipetest.Column(b, "wave", waves...), options))(b)
	for b.Loop() {
		readEpoch(b, d)
	}
	b.ReportMetric(float64(b.N)*seconds*clips/b.Elapsed().Seconds(), "x-real-time")
}
