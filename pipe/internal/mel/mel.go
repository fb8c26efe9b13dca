// Package mel computes log-mel spectrograms.
package mel

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/dsp/fourier"
)

const (
	powerFloor = 1e-10
	largestFFT = 1 << 20
)

// Settings gives Window, Hop and FFTSize in samples.
type Settings struct {
	Rate, Bands, Window, Hop, FFTSize int
	MinHz, MaxHz                      float64
}

// Bank is a window and its filters. It is safe for concurrent use.
type Bank struct {
	settings Settings
	window   []float64
	filters  []triangle
}

// triangle weights the frequency bins from first on.
type triangle struct {
	first   int
	weights []float64
}

// Scratch is the memory of one Compute at a time.
type Scratch struct {
	fft          *fourier.FFT
	frame, power []float64
	spectrum     []complex128
}

// NewBank checks the settings and builds the filters.
func NewBank(s Settings) (*Bank, error) {
	switch {
	case s.Window < 2 || s.Hop < 1 || s.Window > largestFFT:
		return nil, fmt.Errorf("a window of %d samples and a hop of %d: give durations such as 25ms and 10ms", s.Window, s.Hop)
	case s.FFTSize < s.Window || s.FFTSize > largestFFT:
		return nil, fmt.Errorf("fft_size is %d: give a number from the window's %d samples to %d", s.FFTSize, s.Window, largestFFT)
	case !(s.MinHz >= 0 && s.MinHz < s.MaxHz && s.MaxHz <= float64(s.Rate)/2):
		return nil, fmt.Errorf("bands from %g to %g Hz: give a range from 0 to half the sample rate of %d", s.MinHz, s.MaxHz, s.Rate)
	case s.Bands < 1:
		return nil, fmt.Errorf("bands is %d: give 1 or more", s.Bands)
	}
	b := &Bank{settings: s, window: make([]float64, s.Window)}
	for i := range b.window {
		b.window[i] = 0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/float64(s.Window))
	}
	// Equal steps in mel are equal ratios in 700 + Hz.
	edge := func(i int) float64 {
		return (700+s.MinHz)*math.Pow((700+s.MaxHz)/(700+s.MinHz), float64(i)/float64(s.Bands+1)) - 700
	}
	binHz := float64(s.Rate) / float64(s.FFTSize)
	for band := range s.Bands {
		low, peak, high := edge(band), edge(band+1), edge(band+2)
		filter := triangle{first: int(low/binHz) + 1}
		for bin := filter.first; bin <= s.FFTSize/2 && float64(bin)*binHz < high; bin++ {
			hz := float64(bin) * binHz
			filter.weights = append(filter.weights, min((hz-low)/(peak-low), (high-hz)/(high-peak)))
		}
		if filter.weights == nil {
			return nil, fmt.Errorf("band %d of %d is so narrow that it holds no frequency of the FFT: lower bands, or raise fft_size above %d", band+1, s.Bands, s.FFTSize)
		}
		b.filters = append(b.filters, filter)
	}
	return b, nil
}

// Frames returns the number of frames of a waveform.
func (b *Bank) Frames(samples int) int {
	if samples == 0 {
		return 0
	}
	return 1 + max(samples-b.settings.Window, 0)/b.settings.Hop
}

// Compute fills dst, of Frames x Bands values.
func (b *Bank) Compute(dst []float32, samples []float64, s *Scratch) {
	if size := b.settings.FFTSize; len(s.frame) != size {
		*s = Scratch{fourier.NewFFT(size), make([]float64, size), make([]float64, size/2+1), make([]complex128, size/2+1)}
	}
	for frame := range b.Frames(len(samples)) {
		own := samples[frame*b.settings.Hop:]
		own = own[:min(len(own), len(b.window))]
		for i, sample := range own {
			s.frame[i] = sample * b.window[i]
		}
		clear(s.frame[len(own):])
		for bin, c := range s.fft.Coefficients(s.spectrum, s.frame) {
			s.power[bin] = real(c)*real(c) + imag(c)*imag(c)
		}
		for band, filter := range b.filters {
			sum := 0.0
			for i, weight := range filter.weights {
				sum += weight * s.power[filter.first+i]
			}
			dst[frame*len(b.filters)+band] = float32(math.Log(max(sum, powerFloor)))
		}
	}
}
