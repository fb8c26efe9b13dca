package stage

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/mel"
)

// LogMel turns a waveform into float32[time, Bands]: the natural logarithm of the power in triangles
// on HTK's mel scale, floored at 1e-10, from frames under a periodic Hann window. Frames start at the
// first sample and end with the last whole one; a waveform below one window is filled up with zeros.
// Channels are averaged, and int16 samples are scaled to [-1, 1).
type LogMel struct {
	Field string `yaml:"field"`
	// To names the result, if it is not to replace Field.
	To string `yaml:"to"`
	// Bands defaults to 80, Window to 25 ms and Hop to 10 ms.
	Bands  int           `yaml:"bands"`
	Window time.Duration `yaml:"window"`
	Hop    time.Duration `yaml:"hop"`
	// FFTSize defaults to the first power of two that holds a window.
	FFTSize int `yaml:"fft_size"`
	// MaxHz defaults to half the sample rate.
	MinHz float64 `yaml:"min_hz"`
	MaxHz float64 `yaml:"max_hz"`
	// SampleRate is needed where the source does not know it. Nothing is resampled.
	SampleRate int `yaml:"sample_rate"`
}

// Bind implements pipe.Stage.
func (l LogMel) Bind(ctx context.Context, v *pipe.View) error {
	input, err := v.Field(l.Field)
	if err != nil {
		return err
	}
	const mostChannels = 32
	if !input.Sequence || len(input.Shape) > 1 || input.StepSize() > mostChannels || input.StepSize() < 1 || !input.Type.IsFloat() && input.Type != pipe.Int16 {
		return fmt.Errorf("field %q is %s, and log_mel takes a waveform of floats or int16: name another field", l.Field, input.Signature())
	}
	rate := cmp.Or(input.SampleRate, l.SampleRate)
	if rate < 1 {
		return fmt.Errorf("the sample rate of field %q is unknown: give sample_rate", l.Field)
	}
	if l.SampleRate != 0 && l.SampleRate != rate {
		return fmt.Errorf("field %q is sampled at %d Hz, not at sample_rate %d: resample the audio, or remove sample_rate", l.Field, rate, l.SampleRate)
	}
	settings := l.settings(rate)
	bank, err := mel.NewBank(settings)
	if err != nil {
		return err
	}
	return pipe.Derivation{
		From:   []string{l.Field},
		Field:  pipe.Field{Name: cmp.Or(l.To, l.Field), Type: pipe.Float32, Sequence: true, Shape: []int{settings.Bands}},
		Length: func(samples int32) int32 { return int32(bank.Frames(int(samples))) },
		Recipe: fmt.Sprint("log_mel ", rate, settings.Bands, settings.Window, settings.Hop, settings.FFTSize, settings.MinHz, settings.MaxHz),
		Apply: func(in []*pipe.Column, out *pipe.Column, rows *pipe.Rows) error {
			s := pipe.Scratch[melScratch](rows)
			out.Layout()
			for row := range out.Lengths {
				bank.Compute(pipe.RowValues[float32](out, row), s.mono(in[0], row), &s.Scratch)
			}
			return nil
		},
	}.Bind(ctx, v)
}

func (l LogMel) settings(rate int) mel.Settings {
	samples := func(d time.Duration) int { return int(math.Round(d.Seconds() * float64(rate))) }
	s := mel.Settings{
		Rate: rate, Bands: cmp.Or(l.Bands, 80), MinHz: l.MinHz, MaxHz: cmp.Or(l.MaxHz, float64(rate)/2),
		Window: samples(cmp.Or(l.Window, 25*time.Millisecond)), Hop: samples(cmp.Or(l.Hop, 10*time.Millisecond)),
	}
	s.FFTSize = cmp.Or(l.FFTSize, 1<<bits.Len(uint(s.Window-1)))
	return s
}

type melScratch struct {
	mel.Scratch
	samples []float64
}

// Reserve implements room.Reserver.
func (s *melScratch) Reserve(scale room.Scale) { s.samples = room.Longer(s.samples, scale.Longest) }

func (s *melScratch) mono(wave *pipe.Column, row int) []float64 {
	s.samples = pipe.AppendRow(s.samples[:0], wave, row)
	channels := wave.StepSize()
	scale := 1 / float64(channels)
	if wave.Type == pipe.Int16 {
		scale /= -math.MinInt16
	}
	if scale == 1 {
		return s.samples
	}
	mono := s.samples[:wave.Lengths[row]]
	for i := range mono {
		sum := 0.0
		for _, sample := range s.samples[i*channels : (i+1)*channels] {
			sum += sample
		}
		mono[i] = sum * scale
	}
	return mono
}
