package device

import (
	"cmp"
	"slices"
)

// regions cuts buffers from a few large pieces of host memory, each at the lowest place that has room.
// The host backs only the pages that are used, so batches of all shapes together cost what the largest
// needs at one time, and room to spare costs nothing.
type regions struct {
	all []region
	// lent counts the buffers that are out, and mostLent is the most that have been.
	lent, mostLent int
	// needed is the most bytes that the regions have been used up to, gaps included.
	needed int
	// scarce is true once the device has refused a region: from then on none has room to spare.
	scarce bool
	// spare is the room beyond all needs so far, as the device knows it.
	spare int
}

// spareCounter is a device that holds a region's room against its limit only once that is used.
type spareCounter interface {
	AddSpare(bytes int) error
}

type region struct {
	memory Buffer
	// lent is sorted.
	lent []span
	// reached is where the highest buffer so far has ended.
	reached int
}

type span struct{ from, to int }

const (
	cacheLine = 64
	// leastRegion suits a pool of a few tables, and leastSpare spares one that outgrows it many small steps.
	leastRegion, leastSpare = 512 << 10, 2 << 20
	// Large buffers are often whole pages. A gap after each keeps them from competing for the same cache sets.
	leastStaggered = 32 << 10
	stagger        = 5 * cacheLine
)

// spanSize returns the room that a buffer takes. An empty one has an address of its own too.
func spanSize(size int) int {
	if size >= leastStaggered {
		size += stagger
	}
	return (max(size, 1) + cacheLine - 1) / cacheLine * cacheLine
}

func (r *regions) take(size int) (block Buffer, found bool) {
	size = spanSize(size)
	for i := range r.all {
		if block, found = r.all[i].take(size); found {
			r.lent++
			r.mostLent = max(r.mostLent, r.lent)
			break
		}
	}
	return block, found
}

func (r *region) take(size int) (block Buffer, found bool) {
	place, from := 0, 0
	for ; place < len(r.lent) && r.lent[place].from-from < size; place++ {
		from = r.lent[place].to
	}
	if size > r.memory.length-from {
		return Buffer{}, false
	}
	r.lent, r.reached = slices.Insert(r.lent, place, span{from, from + size}), max(r.reached, from+size)
	return r.memory.Slice(from, from+size), true
}

func (r *regions) reached() (bytes int) {
	for i := range r.all {
		bytes += r.all[i].reached
	}
	return bytes
}

// reportSpare fails if the device has meanwhile given away the room that the regions have now reached.
func (r *regions) reportSpare(dev Device) error {
	room := 0
	for i := range r.all {
		room += r.all[i].memory.length
	}
	// A merged region is untouched, but the next batch will need as much of it as those before.
	change := max(room-max(r.reached(), r.needed), 0) - r.spare
	if change == 0 {
		return nil
	}
	if counter, ok := dev.(spareCounter); ok {
		if err := counter.AddSpare(change); err != nil {
			return err
		}
	}
	r.spare += change
	return nil
}

func (r *regions) grow(dev Device, size int) (Buffer, error) {
	if err := r.add(dev, size); err != nil {
		return Buffer{}, err
	}
	block, _ := r.take(size)
	return block, nil
}

// add makes a region that holds size bytes, and brings the room to half as much again as has been needed.
func (r *regions) add(dev Device, size int) error {
	room, reached := spanSize(size), r.reached()
	switch r.needed = max(r.needed, reached); {
	case r.scarce:
	case r.needed == 0:
		room = max(room, leastRegion)
	default:
		room = max(room, r.needed+max(r.needed/2, leastSpare)-reached)
	}
	memory, err := dev.Alloc(Uint8, room)
	if err == nil {
		r.all = append(r.all, region{memory: memory, lent: make([]span, 0, 2*r.mostLent)})
	}
	return err
}

// put reports whether b was lent.
func (r *regions) put(b Buffer) bool {
	for i := range r.all {
		home := &r.all[i]
		from := int(uintptr(b.host) - uintptr(home.memory.host))
		if place, found := slices.BinarySearchFunc(home.lent, from, func(s span, from int) int { return cmp.Compare(s.from, from) }); found {
			r.lent--
			home.lent = slices.Delete(home.lent, place, place+1)
			return true
		}
	}
	return false
}

// merge puts one region in the place of several, whose ends go to waste, once no buffer is out.
func (r *regions) merge(dev Device) {
	if r.lent == 0 && len(r.all) > 1 && !r.scarce {
		r.release(dev)
		r.scarce = r.add(dev, 0) != nil || r.reportSpare(dev) != nil
	}
}

func (r *regions) release(dev Device) {
	r.needed = max(r.needed, r.reached())
	r.all = slices.DeleteFunc(r.all, func(idle region) bool {
		if len(idle.lent) == 0 {
			dev.Free(idle.memory)
		}
		return len(idle.lent) == 0
	})
	_ = r.reportSpare(dev) // Freeing needs no room.
}
