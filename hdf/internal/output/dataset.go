package output

import (
	"bytes"
	"fmt"

	"github.com/gopipe/gopipe/hdf/internal/filter"
	"github.com/gopipe/gopipe/hdf/internal/h5"
	"github.com/gopipe/gopipe/pipe"
)

// chunkTarget is small, since a reader decodes a whole chunk for any sequence in it.
const chunkTarget = 64 << 10

// Dataset is a dataset that grows along its first axis.
type Dataset struct {
	spool
	path  string
	typ   h5.Type
	shape []int64
	rows  int64

	// A compressed dataset has a handle from the start, and fills one chunk at a time in place of its spool.
	handle    h5.ID
	chunkRows int64
	chunk     *chunk
	chunks    int64
}

// Dataset starts a dataset whose rows have the given shape. Strings are of variable length.
func (f *File) Dataset(path string, value pipe.DType, shape []int) (*Dataset, error) {
	return f.dataset(path, h5.Type{Value: value, Size: value.Size(), Variable: value == pipe.String}, shape)
}

func (f *File) dataset(path string, t h5.Type, shape []int) (*Dataset, error) {
	d := &Dataset{spool: spool{file: f, mayGoDirect: !t.Variable && f.compressor == nil}, path: path, typ: t}
	for _, n := range shape {
		d.shape = append(d.shape, int64(n))
	}
	f.datasets = append(f.datasets, d)
	// No filter reaches variable-length strings, which lie in the file's heap.
	if f.compressor == nil || t.Variable || d.rowElements() == 0 {
		return d, nil
	}
	d.chunkRows = max(chunkTarget/(d.rowElements()*int64(t.Size)), 1)
	return d, f.Do(func(s *h5.Scope, root h5.ID) {
		d.handle = f.keep(s, s.CreateChunked(root, path, &t, d.dims(d.chunkRows), filter.Compression(f.compressor.id, t.Size)))
	})
}

func (d *Dataset) dims(rows int64) []int64 { return append([]int64{rows}, d.shape...) }

func (d *Dataset) rowElements() int64 {
	n := int64(1)
	for _, size := range d.shape {
		n *= size
	}
	return n
}

// Append adds rows, given as a column holds them. Each string is to be followed by NUL.
func (d *Dataset) Append(rows int, data []byte) error {
	d.rows += int64(rows)
	if d.chunkRows == 0 {
		return d.write(data)
	}
	size := int(d.chunkRows*d.rowElements()) * d.typ.Size
	for len(data) > 0 {
		if d.chunk == nil {
			d.chunk = newChunk(size)
		}
		n := min(len(data), size-len(d.chunk.plain))
		d.chunk.plain, data = append(d.chunk.plain, data[:n]...), data[n:]
		if len(d.chunk.plain) == size {
			if err := d.submit(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Dataset) submit() error {
	c := d.chunk
	size := int(d.chunkRows*d.rowElements()) * d.typ.Size
	c.plain = append(c.plain, make([]byte, size-len(c.plain))...)
	c.dataset, c.elementSize, c.first = d.handle, d.typ.Size, d.chunks*d.chunkRows
	c.dims = d.dims(min(d.rows, c.first+d.chunkRows))
	d.chunk, d.chunks = nil, d.chunks+1
	return d.file.compressor.submit(c)
}

func (d *Dataset) finish() error {
	if d.chunkRows > 0 {
		if d.chunk != nil {
			if err := d.submit(); err != nil {
				return err
			}
		}
		return d.file.compressor.drain()
	}
	var offset int64
	err := d.file.Do(func(s *h5.Scope, root h5.ID) {
		d.handle, offset = s.CreateContiguous(root, d.path, &d.typ, d.dims(d.rows))
		d.file.keep(s, d.handle)
	})
	switch {
	case err != nil:
		return err
	case d.typ.Variable:
		return d.finishStrings()
	case d.size() == 0:
		return nil
	case &d.spool == d.file.direct:
		if offset != alignment {
			return fmt.Errorf("cannot write %s: libhdf5 %s put %s at byte %d, not %d: report this, and compress the file meanwhile",
				d.file.path, h5.Version(), d.path, offset, alignment)
		}
		offset += d.flushed
	}
	return d.each(func(piece []byte) error {
		offset += int64(len(piece))
		return d.file.writeAt(piece, offset-int64(len(piece)))
	})
}

func (d *Dataset) finishStrings() error {
	var first int64
	return d.eachRows(d.rowElements(), func(texts []byte, rows int64) error {
		first += rows
		return d.file.Do(func(s *h5.Scope, _ h5.ID) { s.WriteStrings(d.handle, first-rows, rows, texts) })
	})
}

// eachRows passes spooled strings, each ended by NUL, to use, in whole rows of perRow strings.
func (s *spool) eachRows(perRow int64, use func(texts []byte, rows int64) error) error {
	var pending []byte
	var count int64
	return s.each(func(piece []byte) error {
		pending = append(pending, piece...)
		if count += int64(bytes.Count(piece, []byte{0})); count == 0 || count < perRow {
			return nil
		}
		end := bytes.LastIndexByte(pending, 0)
		for range count % perRow {
			end = bytes.LastIndexByte(pending[:end], 0)
		}
		err := use(pending[:end+1], count/perRow)
		pending, count = append(pending[:0], pending[end+1:]...), count%perRow
		return err
	})
}
