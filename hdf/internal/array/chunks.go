package array

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/hdf/internal/filter"
	"github.com/gopipe/gopipe/hdf/internal/h5"
)

// errUnwritten says that rows have no raw chunk, so that only libhdf5 can tell what they hold.
var errUnwritten = errors.New("a chunk was never written")

// chunkReader holds the raw chunks of one block, and what decoding them needs.
type chunkReader struct {
	stored  []byte
	chunks  []rawChunk
	origins []int64
	decoded []byte
	decoder filter.Decoder
}

type rawChunk struct {
	end     int
	skipped uint32
}

var chunkReaders = sync.Pool{New: func() any { return new(chunkReader) }}

// readChunks fills dst with the stored bytes of n rows; first is the first row of a chunk.
// Only fetching the chunks holds the library's lock.
func (a *Array) readChunks(dst []byte, first, n int64) error {
	r := chunkReaders.Get().(*chunkReader)
	defer chunkReaders.Put(r)
	complete := false
	if err := a.inLibrary(first, n, func(s *h5.Scope, dataset h5.ID) { complete = r.fetch(s, dataset, a, first, n) }); err != nil {
		return err
	}
	if !complete {
		return errUnwritten
	}
	d := &a.dataset
	element := int(product(int64(a.elementBytes()), a.Type.Shape))
	chunkBytes := int(product(int64(element), d.Chunk))
	wholeRows := slices.Equal(d.Chunk[1:], d.Dims[1:])
	start := 0
	for i, chunk := range r.chunks {
		origin := r.origins[i*len(d.Dims):][:len(d.Dims)]
		rows := dst[int(origin[0]-first)*a.rowBytes:]
		inPlace := wholeRows && chunkBytes <= len(rows)
		out := rows
		if !inPlace {
			r.decoded = slices.Grow(r.decoded[:0], chunkBytes)
			out = r.decoded
		}
		if err := r.decoder.Decode(out[:chunkBytes], r.stored[start:chunk.end], d.Filters, chunk.skipped); err != nil {
			return a.file.corrupt(a.Path, fmt.Errorf("the chunk at %v: %w", origin, err))
		}
		if !inPlace {
			height := int(min(d.Chunk[0], first+n-origin[0]))
			for row, size := 0, chunkBytes/int(d.Chunk[0]); row < height; row++ {
				place(rows[row*a.rowBytes:][:a.rowBytes], out[row*size:(row+1)*size], d.Dims[1:], d.Chunk[1:], origin[1:])
			}
		}
		start = chunk.end
	}
	return nil
}

// fetch reads the raw chunks that hold n rows, and reports whether all of them exist.
func (r *chunkReader) fetch(s *h5.Scope, dataset h5.ID, a *Array, first, n int64) bool {
	d := &a.dataset
	r.stored, r.chunks, r.origins = r.stored[:0], r.chunks[:0], r.origins[:0]
	origin := make([]int64, len(d.Dims))
	for origin[0] = first; origin[0] < first+n; nextChunk(origin, d.Dims, d.Chunk) {
		stored, skipped, found := s.ReadChunk(r.stored, dataset, origin, a.backing.mapping.Size()-int64(len(r.stored)))
		if !found {
			return false
		}
		r.stored, r.chunks = stored, append(r.chunks, rawChunk{len(stored), skipped})
		r.origins = append(r.origins, origin...)
	}
	return true
}

// nextChunk moves origin on, the last axis first.
func nextChunk(origin, dims, chunk []int64) {
	for axis := len(origin) - 1; axis > 0; axis-- {
		if origin[axis] += chunk[axis]; origin[axis] < dims[axis] {
			return
		}
		origin[axis] = 0
	}
	origin[0] += chunk[0]
}

// place copies src, an array of the shape chunk, to origin within dst, an array of the shape dims.
// What reaches beyond dims is left out.
func place(dst, src []byte, dims, chunk, origin []int64) {
	if len(dims) == 0 {
		copy(dst, src)
		return
	}
	dstStep, srcStep := len(dst)/int(dims[0]), len(src)/int(chunk[0])
	dst = dst[int(origin[0])*dstStep:]
	if len(dims) == 1 {
		copy(dst, src)
		return
	}
	for i := range int(min(chunk[0], dims[0]-origin[0])) {
		place(dst[i*dstStep:][:dstStep], src[i*srcStep:][:srcStep], dims[1:], chunk[1:], origin[1:])
	}
}
