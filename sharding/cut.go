package sharding

import (
	"math"
	"slices"
)

// span is a batch, as positions in an order.
type span struct{ start, end uint32 }

// cutter knows the limits on a batch. They come down to one number an entry, its room: the most
// examples in a batch that holds it.
type cutter struct {
	maxSeqs uint32
	limited []limitedField
}

type limitedField struct {
	lengths   []int32
	maxTokens uint32
}

func newCutter(index *Index, limits Limits) cutter {
	c := cutter{maxSeqs: math.MaxUint32}
	anyLimit := limits.MaxSeqs > 0
	if anyLimit {
		c.maxSeqs = uint32(limits.MaxSeqs)
	}
	fields := index.Fields
	if len(fields) == 0 {
		fields = []Lengths{{}}
	}
	for _, field := range fields {
		limit, own := limits.FieldTokens[field.Field]
		if !own {
			limit = limits.MaxTokens
		}
		switch {
		case limit == 0:
			continue
		case field.Values == nil:
			c.maxSeqs = min(c.maxSeqs, uint32(limit))
		default:
			c.limited = append(c.limited, limitedField{field.Values, uint32(limit)})
		}
		anyLimit = true
	}
	if !anyLimit {
		c.maxSeqs = DefaultMaxSeqs
	}
	return c
}

// merge replaces fields that have the same limit by their longest. Before most of an index is cut, that
// pays: it reads lengths in order, and saves reading one at random.
func (c *cutter) merge() {
	var merged []limitedField
	for i, field := range c.limited {
		sameLimit := func(other limitedField) bool { return other.maxTokens == field.maxTokens }
		if slices.ContainsFunc(merged, sameLimit) {
			continue
		}
		alike := slices.DeleteFunc(slices.Clone(c.limited[i:]), func(other limitedField) bool { return !sameLimit(other) })
		if len(alike) > 1 {
			field.lengths = make([]int32, len(field.lengths))
			inBlocks(len(field.lengths), func(_ *struct{}, start, end int) {
				longest := field.lengths[start:end]
				copy(longest, alike[0].lengths[start:end])
				for _, other := range alike[1:] {
					for j, length := range other.lengths[start:end] {
						longest[j] = max(longest[j], length)
					}
				}
			})
		}
		merged = append(merged, field)
	}
	c.limited = merged
}

// rooms fills dst with the room of each entry. lengths is scratch of the same size: gathering
// first, with no arithmetic in between, lets the cache misses overlap.
func (c cutter) rooms(dst, entries []uint32, lengths []int32, each func(field limitedField, lengths []int32)) {
	for i := range dst {
		dst[i] = c.maxSeqs
	}
	for _, field := range c.limited {
		gather(lengths, field.lengths, entries)
		for i, length := range lengths {
			if length > 0 {
				dst[i] = min(dst[i], field.maxTokens/uint32(length))
			}
		}
		if each != nil {
			each(field, lengths)
		}
	}
}

func gather(dst, lengths []int32, entries []uint32) {
	for i, entry := range entries {
		dst[i] = lengths[entry]
	}
}

// greedy cuts batches from entries that are given to it in order, by their room.
type greedy struct {
	batches []span
	open    span
	room    uint32
}

func (g *greedy) add(room uint32) {
	count := g.open.end - g.open.start
	if count > 0 && count < min(g.room, room) {
		room = min(g.room, room)
	} else {
		g.flush()
	}
	g.room = room
	g.open.end++
}

func (g *greedy) flush() {
	if g.open.end > g.open.start {
		g.batches = append(g.batches, g.open)
		g.open.start = g.open.end
	}
}

// inOrder cuts order into batches as it stands.
func (c cutter) inOrder(order []uint32) []span {
	var cut greedy
	var rooms []uint32
	for region := range slices.Chunk(order, regionSize) {
		rooms = resize(rooms, len(region))
		inBlocks(len(region), func(lengths *[]int32, start, end int) {
			*lengths = resize(*lengths, end-start)
			c.rooms(rooms[start:end], region[start:end], *lengths, nil)
		})
		for _, room := range rooms {
			cut.add(room)
		}
	}
	cut.flush()
	return cut.batches
}
