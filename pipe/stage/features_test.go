package stage_test

import (
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/pipe/stage"
)

func TestNormalizeUsesTheTrainingDatasStatistics(t *testing.T) {
	// The channels have mean 2 and deviation 1; mean 1e9 and deviation 2; and no variance.
	train := pipetest.Column(t, "x", [][]float64{{1, 1e9 - 2, 5}}, [][]float64{{1, 1e9 + 2, 5}, {3, 1e9 - 2, 5}, {3, 1e9 + 2, 5}}, [][]float64{{math.NaN(), 0, 0}})
	dev, normalize := pipetest.Column(t, "x", [][]float64{{5, 1e9, 6}}), &stage.Normalize{Field: "x"}
	devOptions, options := pipe.DatasetOptions{Map: []pipe.Stage{normalize}}, training(normalize)
	expectError(t, dev, devOptions, "come from the training data")
	expectError(t, train, options, `"t2"`, "NaN")
	options.Invalid = pipe.Skip
	expectRows(t, train, options, "t0 x=[-1 -1 0]; t1 x=[-1 1 0 1 -1 0 1 1 0]")
	expectRows(t, dev, devOptions, "t0 x=[3 0 1]")
	expectError(t, pipetest.Column(t, "x", []float64{1}), devOptions, "has 1 channels, but its statistics have 3")
}

func TestNormalizeBySequenceOrByGivenMoments(t *testing.T) {
	source := pipetest.Column(t, "x", []float32{1, 3}, []float32{}, []float32{10, 30})
	expectRows(t, source, training(&stage.Normalize{Field: "x", Over: "sequence"}), "t0 x=[-1 1]; t1 x=[]; t2 x=[-1 1]")
	expectRows(t, source, training(&stage.Normalize{Field: "x", Mean: []float64{2}, Std: []float64{2}}), "t0 x=[-0.5 0.5]; t1 x=[]; t2 x=[4 14]")
}

func TestSpecAugmentMasksWholeBandsAndFramesWithinItsLimits(t *testing.T) {
	const frames, bands = 50, 12
	source := pipetest.Column(t, "x", slices.Repeat([][]float32{slices.Repeat([]float32{1}, bands)}, frames), [][]float32{})
	options := training(stage.SpecAugment{Field: "x", FreqMasks: 1, FreqWidth: 3, TimeMasks: 1, TimeWidth: 20, TimeRatio: 0.1})
	masked := func(epoch int) []float32 {
		return pipe.RowValues[float32](firstBatch(t, source, options, epoch).Column("x"), 0)
	}
	frameWidths, bandWidths := map[int]bool{}, map[int]bool{}
	for epoch := 1; epoch <= 60; epoch++ {
		values, liveFrames, liveBands, live := masked(epoch), map[int]bool{}, map[int]bool{}, 0
		for i, value := range values {
			if value == 1 {
				liveFrames[i/bands], liveBands[i%bands], live = true, true, live+1
			}
		}
		if live != len(liveFrames)*len(liveBands) || !slices.Equal(values, masked(epoch)) {
			t.Fatalf("epoch %d is not repeatable, or masks parts of a band: %v", epoch, values)
		}
		frameWidths[frames-len(liveFrames)], bandWidths[bands-len(liveBands)] = true, true
	}
	pipetest.Contains(t, []any{frameWidths, bandWidths}, "[map[0:true 1:true 2:true 3:true 4:true 5:true] map[0:true 1:true 2:true 3:true]]")
	options.Training = false
	for epoch := 1; epoch <= 5; epoch++ {
		if slices.Contains(masked(epoch), 0) {
			t.Fatal("data that is not for training was masked")
		}
	}
}
