package array

import (
	"runtime"
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// Short examples in shuffled order each cost a cache miss, which takes far longer than their copy.
// So a group is located first and then touched in a loop whose misses overlap.
const groupSize = 128

// extent is the bytes of a file from start up to end.
type extent struct{ start, end int }

// locate fills room with the extents of the examples ids, and loads their ends.
func (c *Column) locate(room *[groupSize]extent, file []byte, ids []int64) []extent {
	offset, size := int(c.dataset.Offset), c.rowBytes
	extents := room[:len(ids)]
	if s := c.spans; s != nil && s.wraps == nil {
		starts, stride := s.starts, s.stride
		for i, id := range ids {
			extents[i] = extent{offset + int(starts[id*stride])*size, offset + int(starts[(id+1)*stride])*size}
		}
	} else {
		for i, id := range ids {
			first, n := s.of(id)
			extents[i] = extent{offset + int(first)*size, offset + int(first+n)*size}
		}
	}
	var touched byte
	for _, e := range extents {
		if e.start < e.end {
			touched += file[e.start] + file[e.end-1]
		}
	}
	runtime.KeepAlive(touched)
	return extents
}

func (c *Column) readMapped(file []byte, ids []int64, dst *pipe.Column) {
	var room [groupSize]extent
	at, stride, ready := 0, dst.Width*dst.StepBytes(), isReady(&c.Type)
	for group := range slices.Chunk(ids, groupSize) {
		for _, e := range c.locate(&room, file, group) {
			if ready {
				copy(dst.Data[at:], file[e.start:e.end])
			} else {
				convert(dst.Data[at:], file[e.start:e.end], &c.Type)
			}
			at += stride
		}
	}
}

func (c *Column) eachMappedElement(file []byte, ids []int64, use func([]byte)) error {
	var room [groupSize]extent
	for group := range slices.Chunk(ids, groupSize) {
		for _, e := range c.locate(&room, file, group) {
			if err := c.eachStoredElement(file, file[e.start:e.end], use); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendMappedFixed is eachMappedElement for fixed-length strings, which most tags are.
func (c *Column) appendMappedFixed(file []byte, ids []int64, dst *pipe.Strings) {
	var room [groupSize]extent
	for group := range slices.Chunk(ids, groupSize) {
		for _, e := range c.locate(&room, file, group) {
			for at := e.start; at < e.end; at += c.Type.Size {
				dst.Append(c.Type.Unpad(file[at : at+c.Type.Size]))
			}
		}
	}
}
