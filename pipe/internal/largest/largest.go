// Package largest finds the largest of many words at the speed of memory. It backs the checks of every
// batch for stray labels and values that are not finite, which in plain Go cost as much as reading the batch.
package largest

//go:generate go run ./gen -out largest_amd64.s -pkg largest

func plain(words []uint32, mask uint32) uint32 {
	var even, odd uint32
	for ; len(words) >= 4; words = words[4:] {
		even, odd = max(even, words[0]&mask, words[2]&mask), max(odd, words[1]&mask, words[3]&mask)
	}
	for _, word := range words {
		even = max(even, word&mask)
	}
	return max(even, odd)
}
