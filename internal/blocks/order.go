package blocks

import "math"

const never = math.MaxInt32

// order is an announcement, and how far reading has come in it. It costs 8 bytes an example,
// or 12 where examples repeat.
type order struct {
	examples int
	ids      []int32
	// wanted gives each example's first unread position, or never.
	wanted []int32
	// again gives, for a position, the next one with the same example. It is empty without repeats.
	again []int32
	// cursor is about the furthest position read.
	cursor, unread int
}

func (o *order) replace(ids []int64) {
	for _, id := range o.ids {
		o.wanted[id] = never
	}
	o.ids, o.again, o.cursor, o.unread = o.ids[:0], nil, 0, 0
	if len(ids) == 0 || o.examples >= never {
		return
	}
	if o.wanted == nil {
		o.wanted = filled(o.examples)
	}
	ids = ids[:min(len(ids), never-1)]
	if cap(o.ids) < len(ids) {
		o.ids = make([]int32, 0, len(ids))
	}
	for _, id := range ids {
		if id >= 0 && id < int64(o.examples) {
			o.ids = append(o.ids, int32(id))
		}
	}
	o.unread = len(o.ids)
	for position := len(o.ids) - 1; position >= 0; position-- {
		id := o.ids[position]
		if later := o.wanted[id]; later != never {
			if o.again == nil {
				o.again = filled(len(o.ids))
			}
			o.again[position] = later
		}
		o.wanted[id] = int32(position)
	}
}

func filled(n int) []int32 {
	positions := make([]int32, n)
	for i := range positions {
		positions[i] = never
	}
	return positions
}

// next returns the position at which an example is wanted next, or never.
func (o *order) next(id int64) int {
	if id < 0 || id >= int64(len(o.wanted)) {
		return never
	}
	return int(o.wanted[id])
}

func (o *order) done(id int64) {
	position := o.next(id)
	if position == never {
		return
	}
	o.unread--
	o.wanted[id] = never
	if o.again != nil {
		o.wanted[id] = o.again[position]
	}
	// The cursor catches up with positions that nobody reads, but one stray read cannot drag it away.
	o.cursor = max(o.cursor, min(position+1, o.cursor+8))
}
