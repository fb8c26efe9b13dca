package sharding

import (
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/mathext/prng"
)

// legacyRandom draws as NumPy's RandomState does.
type legacyRandom struct{ source *prng.MT19937 }

func newLegacyRandom(seed uint64) legacyRandom {
	source := prng.NewMT19937()
	source.Seed(uint64(uint32(seed)))
	return legacyRandom{source}
}

// upTo draws from 0 to most, inclusive.
func (r legacyRandom) upTo(most uint32) uint32 {
	if most == 0 {
		return 0
	}
	mask := ^uint32(0) >> bits.LeadingZeros32(most)
	for {
		if n := r.source.Uint32() & mask; n <= most {
			return n
		}
	}
}

func (r legacyRandom) shuffle(entries []uint32) {
	// Drawing a block before swapping it lets the swaps' cache misses overlap.
	var draws [256]uint32
	for i := len(entries) - 1; i > 0; {
		block := draws[:min(i, len(draws))]
		for k := range block {
			block[k] = r.upTo(uint32(i - k))
		}
		for _, j := range block {
			entries[i], entries[j] = entries[j], entries[i]
			i--
		}
	}
}

// returnnOrder orders entries as RETURNN does. It may reuse their memory.
func returnnOrder(spec orderSpec, entries []uint32, lengths []int32, random legacyRandom) []uint32 {
	switch spec.name {
	case "reverse":
		slices.Reverse(entries)
	case "sorted", "sorted_reverse":
		new(sorter).byLength(entries, lengths, spec.name == "sorted_reverse")
	case "default_every_n":
		return everyN(entries, spec.everyN)
	case "random":
		random.shuffle(entries)
	case "random_sample":
		sample := make([]uint32, len(entries))
		for i := range sample {
			sample[i] = entries[random.upTo(uint32(len(entries)-1))]
		}
		return sample
	case "laplace":
		random.shuffle(entries)
		bins := spec.binsFor(len(entries))
		inParallel(bins, func(s *sorter, i int) { s.byLength(bin(entries, i, bins), lengths, i%2 == 1) })
	case "sort_bin_shuffle", "sort_bin_shuffle_x2":
		random.shuffle(entries)
		new(sorter).byLength(entries, lengths, false)
		return shuffledBins(entries, spec.binsFor(len(entries)), spec.name == "sort_bin_shuffle_x2", random)
	}
	return entries
}

func everyN(entries []uint32, n int) []uint32 {
	stride := len(entries) / n
	order := make([]uint32, 0, stride*n)
	for first := range stride {
		for k := range n {
			order = append(order, entries[first+k*stride])
		}
	}
	return order
}

func shuffledBins(entries []uint32, bins int, shuffleEach bool, random legacyRandom) []uint32 {
	binOrder := counting(bins)
	random.shuffle(binOrder)
	order := make([]uint32, 0, len(entries))
	for _, i := range binOrder {
		start := len(order)
		order = append(order, bin(entries, int(i), bins)...)
		if shuffleEach {
			random.shuffle(order[start:])
		}
	}
	return order
}

func bin(entries []uint32, i, bins int) []uint32 {
	return entries[i*len(entries)/bins : (i+1)*len(entries)/bins]
}

// counting returns 0 to n-1.
func counting(n int) []uint32 {
	numbers := make([]uint32, n)
	inBlocks(n, func(_ *struct{}, start, end int) {
		for i := start; i < end; i++ {
			numbers[i] = uint32(i)
		}
	})
	return numbers
}
