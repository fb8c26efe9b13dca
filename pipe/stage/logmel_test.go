package stage_test

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/pipe/stage"
)

func expectClose(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
			t.Fatalf("value %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func TestLogMelMatchesLibrosa(t *testing.T) {
	var cases []struct {
		stage.LogMel
		Rate   int
		Values []float32
	}
	pipetest.Must(0, json.Unmarshal(pipetest.Must(os.ReadFile("testdata/logmel.json"))(t), &cases))(t)
	for _, c := range cases[:2] {
		wave := make([]float64, c.Rate/16)
		for n := range wave {
			wave[n] = 0.5*math.Sin(0.05*float64(n)+0.0007*float64(n*n)) + 0.01*float64(n*n*7919%101-50)/50
		}
		c.Field = "wave"
		source := pipetest.Described(t, pipe.Field{Name: "wave", Type: pipe.Float64, Sequence: true, SampleRate: c.Rate}, wave, wave[:10], wave[:0])
		features := firstBatch(t, source, training(c.LogMel), 1).Column("wave")
		expectClose(t, pipe.RowValues[float32](features, 0), c.Values, 2e-5)
		pipetest.Contains(t, features.Lengths, "[4 1 0]")
	}
}

func TestLogMelAveragesChannelsAndScalesIntegers(t *testing.T) {
	stereo, mono := make([][]int16, 500), make([]float32, 500)
	for i := range stereo {
		stereo[i] = []int16{int16(i * i), int16(31 * i)}
		mono[i] = (float32(stereo[i][0]) + float32(stereo[i][1])) / 65536
	}
	features := func(wave any) []float32 {
		return pipe.Values[float32](firstBatch(t, pipetest.Column(t, "wave", wave), training(stage.LogMel{Field: "wave", SampleRate: 16000}), 1).Column("wave"))
	}
	expectClose(t, features(stereo), features(mono), 1e-6)
}

func TestLogMelRefusesWhatItWouldGetWrong(t *testing.T) {
	source := pipetest.Described(t, pipe.Field{Name: "wave", Type: pipe.Float32, Sequence: true, SampleRate: 8000}, []float32{0, float32(math.NaN())})
	expectError(t, source, training(stage.LogMel{Field: "wave", SampleRate: 16000}), "sampled at 8000 Hz")
	expectError(t, source, training(stage.LogMel{Field: "wave", Bands: 200}), "raise fft_size")
	expectError(t, source, training(stage.LogMel{Field: "wave", Bands: 20}), `"t0"`, "NaN")
	expectError(t, pipetest.Column(t, "wave", []float32{0}), training(stage.LogMel{Field: "wave"}), "give sample_rate")
}
