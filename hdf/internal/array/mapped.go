package array

import (
	"github.com/gopipe/gopipe/hdf/internal/memhint"
	"github.com/gopipe/gopipe/pipe"
)

// A short example in shuffled order costs a cache miss, which takes far longer than its copy. So a
// group of examples is located first, and each run of them is fetched while earlier ones are copied.
const (
	groupSize = 256
	runSize   = 8
	runsAhead = 2
)

// runs goes through the places in file of the examples ids.
type runs struct {
	column *Column
	file   []byte
	ids    []int64

	group                 [groupSize]memhint.Extent
	done, fetched, filled int
}

// next returns the next few extents, or none at the end.
func (r *runs) next() []memhint.Extent {
	if r.done == r.filled {
		r.done, r.fetched, r.filled = 0, 0, min(len(r.ids), groupSize)
		r.column.locate(r.group[:r.filled], r.ids[:r.filled])
		r.ids = r.ids[r.filled:]
	}
	start, wanted := r.done, min(r.done+(1+runsAhead)*runSize, r.filled)
	memhint.Prefetch(r.file, r.group[r.fetched:wanted])
	r.done, r.fetched = min(start+runSize, r.filled), wanted
	return r.group[start:r.done]
}

func (c *Column) locate(extents []memhint.Extent, ids []int64) {
	offset, size, s := int(c.dataset.Offset), c.rowBytes, c.spans
	if s == nil || s.wraps != nil {
		for i, id := range ids {
			first, n := s.of(id)
			extents[i] = memhint.Extent{Start: offset + int(first)*size, End: offset + int(first+n)*size}
		}
		return
	}
	starts, stride := s.starts, s.stride
	for i, id := range ids {
		extents[i] = memhint.Extent{Start: offset + int(starts[id*stride])*size, End: offset + int(starts[(id+1)*stride])*size}
	}
}

func (c *Column) readMapped(file []byte, ids []int64, dst *pipe.Column) {
	row, stride, ready, floats := 0, dst.Width*dst.StepBytes(), isReady(&c.Type), dst.Type.IsFloat()
	r := runs{column: c, file: file, ids: ids}
	for run := r.next(); len(run) > 0; run = r.next() {
		for _, e := range run {
			switch stored := file[e.Start:e.End]; {
			case !ready:
				convert(dst.Data[row*stride:], stored, &c.Type)
			case floats:
				dst.SetRow(row, stored)
			default:
				copy(dst.Data[row*stride:], stored)
			}
			row++
		}
	}
}

func (c *Column) eachMappedElement(file []byte, ids []int64, use func([]byte)) error {
	r := runs{column: c, file: file, ids: ids}
	for run := r.next(); len(run) > 0; run = r.next() {
		for _, e := range run {
			if err := c.eachStoredElement(file, file[e.Start:e.End], use); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendMappedFixed is eachMappedElement for fixed-length strings, which most tags are.
func (c *Column) appendMappedFixed(file []byte, ids []int64, dst *pipe.Strings) {
	r := runs{column: c, file: file, ids: ids}
	for run := r.next(); len(run) > 0; run = r.next() {
		for _, e := range run {
			for at := e.Start; at < e.End; at += c.Type.Size {
				dst.Append(c.Type.Unpad(file[at : at+c.Type.Size]))
			}
		}
	}
}
