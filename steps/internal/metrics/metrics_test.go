package metrics

import "testing"

func TestErrorRates(t *testing.T) {
	ids := func(texts ...string) (rows [][]int32) {
		for _, text := range texts {
			rows = append(rows, []rune(text))
		}
		return rows
	}
	// The edits are 3, 0, 2 deletions and 1 insertion, over 7 + 4 + 2 + 0 tokens.
	hypotheses, references := ids("kitten", "same", "", "x"), ids("sitting", "same", "ab", "")
	if got := ByName["token_error_rate"](hypotheses, references); got != 6.0/13 {
		t.Errorf("token error rate %v, want 6/13", got)
	}
	if got := ByName["sequence_error_rate"](hypotheses, references); got != 0.75 {
		t.Errorf("sequence error rate %v, want 0.75", got)
	}
}
