package sharding

import "math"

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
	const block = 2048
	rooms, lengths := make([]uint32, block), make([]int32, block)
	var cut greedy
	for len(order) > 0 {
		n := min(block, len(order))
		c.rooms(rooms[:n], order[:n], lengths[:n], nil)
		for _, room := range rooms[:n] {
			cut.add(room)
		}
		order = order[n:]
	}
	cut.flush()
	return cut.batches
}
