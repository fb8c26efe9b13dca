package sharding

import (
	"math"
	"math/bits"
	"slices"
)

// sorter sorts stably by radix, in memory that it reuses. An item is a key above a 32-bit payload.
type sorter struct{ items, spare []uint64 }

func (s *sorter) byLength(entries []uint32, lengths []int32, descending bool) {
	if lengths == nil {
		return
	}
	s.items = resize(s.items, len(entries))
	for i, entry := range entries {
		s.items[i] = sortItem(uint32(lengths[entry]), entry, descending)
	}
	s.sort()
	for i, item := range s.items {
		entries[i] = uint32(item)
	}
}

func sortItem(key, payload uint32, descending bool) uint64 {
	if descending {
		key = ^key
	}
	return uint64(key)<<32 | uint64(payload)
}

func (s *sorter) sort() {
	const mostDigitBits = 11
	if len(s.items) < 2 {
		return
	}
	least, most := uint32(math.MaxUint32), uint32(0)
	for _, item := range s.items {
		least, most = min(least, uint32(item>>32)), max(most, uint32(item>>32))
	}
	s.spare = resize(s.spare, len(s.items))
	var table [1 << mostDigitBits]uint32
	keyBits := bits.Len32(most - least)
	digitBits := min(keyBits, mostDigitBits, bits.Len(uint(len(s.items)))+1)
	starts, mask := table[:1<<digitBits], uint32(1)<<digitBits-1
	for shift := 0; shift < keyBits; shift += digitBits {
		clear(starts)
		for _, item := range s.items {
			starts[(uint32(item>>32)-least)>>shift&mask]++
		}
		next := uint32(0)
		for digit, count := range starts {
			starts[digit], next = next, next+count
		}
		for _, item := range s.items {
			start := &starts[(uint32(item>>32)-least)>>shift&mask]
			s.spare[*start] = item
			*start++
		}
		s.items, s.spare = s.spare, s.items
	}
}

func resize[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }
