package sharding

import (
	"math"

	"github.com/gopipe/gopipe/internal/keyed"
)

// draw returns the entries of one pass over the data, before they are ordered.
func (x *Index) draw(key keyed.Key) []uint32 {
	entries := counting(x.Len)
	if x.Parts != nil {
		entries = mixed(entries, x.Parts, key.Named("mix"))
	}
	if x.Subset != (Subset{}) {
		entries = x.withoutExcluded(entries)
		entries = appendChoice(entries[:0], entries, x.Subset.Size(len(entries)), key.Named("subset"))
	}
	return entries
}

func mixed(entries []uint32, parts []Part, key keyed.Key) []uint32 {
	var drawn []uint32
	for i, part := range parts {
		own := entries[:part.Len]
		entries = entries[part.Len:]
		if len(own) == 0 {
			continue
		}
		count := int(math.Round(part.Weight * float64(part.Len)))
		for range count / len(own) {
			drawn = append(drawn, own...)
		}
		drawn = appendChoice(drawn, own, count%len(own), key.With(uint64(i)))
	}
	return drawn
}

// appendChoice appends count of entries, chosen uniformly, in their order. dst may be entries[:0].
func appendChoice(dst, entries []uint32, count int, key keyed.Key) []uint32 {
	for i := 0; count > 0; i++ {
		if below(key.With(uint64(i)), len(entries)-i) < count {
			dst = append(dst, entries[i])
			count--
		}
	}
	return dst
}

func (x *Index) withoutExcluded(entries []uint32) []uint32 {
	if x.Excluded == nil {
		return entries
	}
	kept := entries[:0]
	for _, entry := range entries {
		if !x.Excluded[entry] {
			kept = append(kept, entry)
		}
	}
	return kept
}

func (x *Index) firstOfEachGroup(entries []uint32) []uint32 {
	if x.Groups == nil {
		return entries
	}
	var seen []uint64
	kept := entries[:0]
	for _, entry := range entries {
		word, bit := int(x.Groups[entry]/64), uint64(1)<<(x.Groups[entry]%64)
		if word >= len(seen) {
			seen = append(seen, make([]uint64, word+1-len(seen))...)
		}
		if seen[word]&bit == 0 {
			seen[word] |= bit
			kept = append(kept, entry)
		}
	}
	return kept
}
