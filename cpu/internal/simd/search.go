package simd

// SearchLoops serve decoding.
type SearchLoops struct {
	HeadDots func(scores []float32, width int, query, keys []float32, stride int, rows []int32, heads, dim int)
	MixHeads func(y, weights []float32, width int, values []float32, stride int, rows []int32, heads, dim int)

	CountAbove func(counts, x []float32)
}

var plainSearch = SearchLoops{HeadDots: headDots, MixHeads: mixHeads, CountAbove: countAbove}

// countAbove stores for each element of x how many are greater.
func countAbove(counts, x []float32) {
	for i := range counts {
		counts[i] = 0
		for _, other := range x[:len(counts)] {
			if other > x[i] {
				counts[i]++
			}
		}
	}
}

// headDots stores in scores (len(rows), width) each head's dot product of query with each of the rows of keys.
func headDots(scores []float32, width int, query, keys []float32, stride int, rows []int32, heads, dim int) {
	for i, row := range rows {
		dots(scores[i*width:][:heads], query, dim, keys[int(row)*stride:], dim, dim)
	}
}

// mixHeads stores in y the sum of the rows of values, each head's columns times its entry in weights (len(rows), width).
func mixHeads(y, weights []float32, width int, values []float32, stride int, rows []int32, heads, dim int) {
	clear(y[:heads*dim])
	for i, row := range rows {
		for head, weight := range weights[i*width:][:heads] {
			addScaled(y[head*dim:][:dim], values[int(row)*stride+head*dim:], weight)
		}
	}
}
