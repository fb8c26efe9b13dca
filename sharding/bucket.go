package sharding

import (
	"math"
	"slices"

	"github.com/gopipe/gopipe/internal/keyed"
)

// batchesPerPool trades padding, which falls as pools grow, against how much batches vary between epochs.
const batchesPerPool = 128

// bucketer sorts a shuffled order by pools and cuts it into batches.
//
// Pools are sorted up and down in turn and cut as one run, so no pool ends in a short batch. Ties
// stay in random order: sorting them by a second field would make some batches light in that field,
// and a step waits for its heaviest batch.
type bucketer struct {
	cutter
	// unlimited holds the lengths to sort by where the limits do not give them.
	unlimited [][]int32
}

type bucketScratch struct {
	sorter
	entries, rooms, keys []uint32
	lengths              []int32
}

func newBucketer(index *Index, c cutter, sortBy string) bucketer {
	b := bucketer{cutter: c}
	for _, field := range index.Fields {
		if field.Values != nil && (field.Field == sortBy || sortBy == "" && len(c.limited) == 0) {
			b.unlimited = append(b.unlimited, field.Values)
		}
	}
	return b
}

// batches reorders order in place, and returns its batches, shuffled.
func (b bucketer) batches(order []uint32, key keyed.Key) []span {
	regions := max(len(order)/regionSize, 1)
	cuts := make([][]span, regions)
	inParallel(regions, func(s *bucketScratch, i int) {
		cuts[i] = b.cutRegion(s, bin(order, i, regions), uint32(i*len(order)/regions))
	})
	batches := slices.Concat(cuts...)
	shuffle(batches, key)
	return batches
}

func (b bucketer) cutRegion(s *bucketScratch, region []uint32, offset uint32) []span {
	n := len(region)
	s.entries = append(s.entries[:0], region...)
	b.measure(s)
	// The share of a batch that an entry fills, in fixed point so that no processor rounds it differently.
	var fill uint64
	sample := s.rooms[:min(n, 4096)]
	for _, room := range sample {
		fill += uint64(math.MaxUint32 / max(room, 1))
	}
	expectedBatches := int(fill / uint64(max(len(sample), 1)) * uint64(n) >> 32)
	pools := max(expectedBatches/batchesPerPool, 1)
	cut := greedy{open: span{offset, offset}}
	for pool := range pools {
		start, end := pool*n/pools, (pool+1)*n/pools
		s.items = resize(s.items, end-start)
		for i := range s.items {
			s.items[i] = sortItem(s.keys[start+i], uint32(start+i), pool%2 == 1)
		}
		s.sort()
		for i, item := range s.items {
			region[start+i] = s.entries[uint32(item)]
			cut.add(s.rooms[uint32(item)])
		}
	}
	cut.flush()
	return cut.batches
}

// measure finds each entry's room, and its key: the length of its longest field, relative to that field's limit.
func (b bucketer) measure(s *bucketScratch) {
	n := len(s.entries)
	s.rooms, s.keys, s.lengths = resize(s.rooms, n), resize(s.keys, n), resize(s.lengths, n)
	clear(s.keys)
	raise := func(lengths []int32, scale uint64) {
		for i, length := range lengths {
			s.keys[i] = max(s.keys[i], uint32(min(uint64(length)*scale>>8, math.MaxUint32)))
		}
	}
	var widest uint32
	for _, field := range b.limited {
		widest = max(widest, field.maxTokens)
	}
	b.rooms(s.rooms, s.entries, s.lengths, func(field limitedField, lengths []int32) {
		if b.unlimited == nil {
			raise(lengths, min(uint64(widest)<<8/uint64(field.maxTokens), math.MaxUint32))
		}
	})
	for _, lengths := range b.unlimited {
		gather(s.lengths, lengths, s.entries)
		raise(s.lengths, 1<<8)
	}
}
