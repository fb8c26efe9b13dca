package sharding

import (
	"math/bits"

	"github.com/gopipe/gopipe/internal/keyed"
)

// regionSize is the number of entries that one core works on within its cache.
const regionSize = 1 << 18

// below returns the key's value from 0 to n-1.
func below(key keyed.Key, n int) int {
	value, _ := bits.Mul64(uint64(key), uint64(n))
	return int(value)
}

func shuffle[T any](values []T, key keyed.Key) {
	for i := len(values) - 1; i > 0; i-- {
		j := below(key.With(uint64(i)), i+1)
		values[i], values[j] = values[j], values[i]
	}
}

// shuffled returns a uniform shuffle of entries. A long list is dealt at random into regions, which
// are then shuffled apart: that is just as uniform, runs on all cores and stays in their caches.
func shuffled(entries []uint32, key keyed.Key) []uint32 {
	const dealers = 16
	regions := len(entries) / regionSize
	if regions < 2 {
		shuffle(entries, key)
		return entries
	}
	dealKey := key.Named("deal")
	share := func(dealer int) (int, int) {
		return dealer * len(entries) / dealers, (dealer + 1) * len(entries) / dealers
	}
	var cursors [dealers][]int
	inParallel(dealers, func(_ *struct{}, dealer int) {
		counts := make([]int, regions)
		for i, end := share(dealer); i < end; i++ {
			counts[below(dealKey.With(uint64(i)), regions)]++
		}
		cursors[dealer] = counts
	})
	starts := make([]int, regions+1)
	for region := range regions {
		next := starts[region]
		for _, cursor := range cursors {
			cursor[region], next = next, next+cursor[region]
		}
		starts[region+1] = next
	}
	order := make([]uint32, len(entries))
	inParallel(dealers, func(_ *struct{}, dealer int) {
		cursor := cursors[dealer]
		for i, end := share(dealer); i < end; i++ {
			region := below(dealKey.With(uint64(i)), regions)
			order[cursor[region]] = entries[i]
			cursor[region]++
		}
	})
	inParallel(regions, func(_ *struct{}, region int) {
		shuffle(order[starts[region]:starts[region+1]], key.With(uint64(region)))
	})
	return order
}
