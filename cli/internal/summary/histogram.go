package summary

import (
	"maps"
	"slices"
)

// Histogram holds the number of examples of each length.
type Histogram map[int]int64

// Bin counts the examples whose length is From to To, both included.
type Bin struct {
	From, To int
	Count    int64
}

// Totals returns the number of examples and the sum of their lengths.
func (h Histogram) Totals() (examples, sum int64) {
	for length, count := range h {
		examples, sum = examples+count, sum+count*int64(length)
	}
	return examples, sum
}

// Percentile returns the least length that at least percent of the examples do not exceed.
func (h Histogram) Percentile(percent int64) int {
	examples, _ := h.Totals()
	var seen int64
	for _, length := range slices.Sorted(maps.Keys(h)) {
		if seen += h[length]; seen*100 >= percent*examples {
			return length
		}
	}
	return 0
}

// Bins divides the range of lengths into at most n bins of one width.
func (h Histogram) Bins(n int) []Bin {
	if len(h) == 0 {
		return nil
	}
	least, most := h.Percentile(0), h.Percentile(100)
	width := (most-least)/n + 1
	bins := make([]Bin, (most-least)/width+1)
	for i := range bins {
		bins[i] = Bin{From: least + i*width, To: min(least+(i+1)*width-1, most)}
	}
	for length, count := range h {
		bins[(length-least)/width].Count += count
	}
	return bins
}
