package ops_test

import (
	"math"
	"testing"

	"github.com/gopipe/gopipe/steps/ops"
)

// checkSameGradient compares two graphs with the same parameters.
func checkSameGradient(t *testing.T, got, want *harness) {
	t.Helper()
	gotLoss, gotSum := got.run()
	wantLoss, wantSum := want.run()
	if !(math.Abs(gotLoss-wantLoss) <= 1e-6*wantLoss) {
		t.Errorf("the loss is %v, want %v", gotLoss, wantLoss)
	}
	offsets := map[string]int{}
	for _, p := range got.trainable() {
		offsets[p.Name()] = p.Offset()
	}
	for _, p := range want.trainable() {
		for i, x := range wantSum[p.Offset():][:p.Len()] {
			if y := gotSum[offsets[p.Name()]+i]; !(math.Abs(float64(x-y)) <= 1e-6) {
				t.Fatalf("the gradient of %s[%d] is %v, want %v", p.Name(), i, y, x)
			}
		}
	}
}

func TestScoresInLotsGiveTheSameGradient(t *testing.T) {
	// The second loss makes one of the two add to the gradient of y.
	list := nodes{
		"y":      ops.Tanh{From: "in"},
		"scores": ops.Linear{From: "y", Dim: "target", NoBias: true},
		"second": ops.CrossEntropy{From: "scores", Target: "target", LabelSmoothing: 0.1},
	}
	whole := newHarness(t, around(list))
	for _, rows := range []int{1, 3, 8} {
		passes := ops.ScoreInLots(t, rows)
		if checkSameGradient(t, newHarness(t, around(list)), whole); *passes != 2 {
			t.Errorf("%d of 2 losses took their scores in lots", *passes)
		}
	}
}
