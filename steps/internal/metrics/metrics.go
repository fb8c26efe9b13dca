// Package metrics scores decoded sequences against their references.
package metrics

import "slices"

// Metric scores a whole corpus at once; hypothesis i belongs to reference i.
type Metric func(hypotheses, references [][]int32) float64

// ByName holds the metrics that an evaluation can name. Rates are shares, not percentages.
var ByName = map[string]Metric{
	"token_error_rate":    tokenErrorRate,
	"sequence_error_rate": sequenceErrorRate,
}

// tokenErrorRate is the edits that turn all hypotheses into their references, over the references' tokens.
func tokenErrorRate(hypotheses, references [][]int32) float64 {
	edits, tokens := 0, 0
	for i, reference := range references {
		edits += editDistance(hypotheses[i], reference)
		tokens += len(reference)
	}
	return float64(edits) / float64(max(tokens, 1))
}

func sequenceErrorRate(hypotheses, references [][]int32) float64 {
	wrong := 0
	for i, reference := range references {
		if !slices.Equal(hypotheses[i], reference) {
			wrong++
		}
	}
	return float64(wrong) / float64(max(len(references), 1))
}

func editDistance(a, b []int32) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
