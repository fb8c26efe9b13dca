package pipe_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/internal/pipetest"
	"github.com/gopipe/gopipe/sharding"
)

func TestNullsAreRefusedOrSkippedAndNeverReadAsEmptyOrZero(t *testing.T) {
	source := pipetest.Column(t, "tokens", []int32{5, 6}, nil, []int32{}, []any{int32(7), nil})
	for _, source := range []pipe.Source{source, pipetest.Unindexed(source)} {
		_, err := pipetest.Rows(t, source, pipe.DatasetOptions{Name: "train", Window: 1})
		pipetest.Contains(t, err, `train: example "t1" (row 1), field "tokens": the value is null`, "invalid: skip")

		log, logged := pipetest.Log()
		if rows, err := pipetest.Rows(t, source, pipe.DatasetOptions{Invalid: pipe.Skip, Log: log}); err != nil || rows != "t0 tokens=[5 6]; t2 tokens=[]" {
			t.Errorf("got %q, %v", rows, err)
		}
		pipetest.Contains(t, logged, "(row 3)", "value 1 is null", "2 invalid examples skipped in epoch 1")
	}
}

func TestLabelsOutsideTheVocabularyAreRefused(t *testing.T) {
	field := pipe.Field{Name: "classes", Type: pipe.Int32, Sequence: true, Classes: 3}
	for label, want := range map[int32]string{3: "label 3 at step 1", -1: "label -1 at step 1"} {
		source := pipetest.Described(t, field, []int32{2}, append([]int32{0, label}, make([]int32, 70)...))
		_, err := pipetest.Rows(t, source, pipe.DatasetOptions{})
		pipetest.Contains(t, err, `example "t1" (row 1), field "classes"`, want, "0 to 2")
		pipetest.Contains(t, pipetest.Must(pipetest.Rows(t, source, pipe.DatasetOptions{Invalid: pipe.Keep}))(t), "t1 classes")
	}
}

func TestANonFiniteFeatureIsFoundAtEveryPosition(t *testing.T) {
	t.Run("float32", func(t *testing.T) { findNonFinite[float32](t, math.MaxFloat32) })
	t.Run("float64", func(t *testing.T) { findNonFinite(t, math.MaxFloat64) })
}

func findNonFinite[T float32 | float64](t *testing.T, largest T) {
	values := make([]T, 37)
	for i := range values {
		values[i] = largest * T(i%3-1)
	}
	pipetest.Must(pipetest.Rows(t, pipetest.Column(t, "x", values), pipe.DatasetOptions{}))(t)
	for i, good := range values {
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			values[i] = T(bad)
			_, err := pipetest.Rows(t, pipetest.Column(t, "x", values), pipe.DatasetOptions{})
			pipetest.Contains(t, err, `example "t0" (row 0), field "x": step`)
		}
		values[i] = good
	}
}

func TestASkipShrinksItsBatchAndMovesNothingElse(t *testing.T) {
	nan := []float64{math.NaN(), 1, 1}
	source := pipetest.Column(t, "x", nan, []float64{1}, nan, nan, []float64{4}, []float64{5})
	d := pipetest.Must(pipe.NewDataset(t.Context(), source, pipe.DatasetOptions{Invalid: pipe.Skip, Plan: sharding.Config{Batch: sharding.Limits{MaxSeqs: 2}}}))(t)
	share := pipetest.Must(pipe.Collect(pipetest.Shares(t, d, sharding.Job{BatchesPerStep: 3}, 0, 1, 0)))(t)[0]
	pipetest.Contains(t, []any{share.Skipped, share.Slots, share.Batches[0].IDs, share.Batches[0].Columns[0].Width, share.Batches[1].IDs}, "[3 [0 2] [1] 1 [4 5]]")
}

// rowSetter hands its source's rows over with SetRow.
type rowSetter struct{ pipe.Source }

func (s rowSetter) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	err := s.Source.Read(ctx, ids, dst)
	column := &dst.Columns[0]
	for row := range ids {
		values := slices.Clone(column.Row(row))
		clear(column.Row(row))
		column.SetRow(row, values)
	}
	return err
}

func TestRowsThatAreCheckedAsTheyAreSetAreStillRefused(t *testing.T) {
	for _, at := range []int{0, 4095, 4096, 9000} {
		long := make([]float32, 9001)
		long[at] = float32(math.Inf(1))
		source := rowSetter{pipetest.Column(t, "x", []float32{1}, []float32{2}, []float32{3}, long, long, []float32{4})}
		options := pipe.DatasetOptions{Invalid: pipe.Skip, Prefetch: 1, Plan: sharding.Config{Batch: sharding.Limits{MaxSeqs: 2}}}
		if rows, err := pipetest.Rows(t, source, options); err != nil || rows != "t0 x=[1]; t1 x=[2]; t2 x=[3]; t5 x=[4]" {
			t.Errorf("infinity at %d: got %.80s, %v", at, rows, err)
		}
	}
}
