package filter

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Compression returns the filters with which an Encoder stores elements of size bytes.
// Both compressors, Gzip and Zstd, add a checksum of their own.
func Compression(compressor ID, size int) []Spec {
	level := map[ID]int{Gzip: gzipLevel, Zstd: zstdLevel}[compressor]
	return []Spec{{ID: Shuffle, Setting: size}, {ID: compressor, Setting: level}}
}

const (
	gzipLevel = 4
	zstdLevel = 3
)

// Encoder applies filters, reusing its memory. The zero value is ready; it serves one goroutine at a time.
type Encoder struct {
	shuffled []byte
	gzip     *zlib.Writer
	zstd     *zstd.Encoder
}

// Append appends a chunk to dst as the filters of Compression store it.
func (e *Encoder) Append(dst, chunk []byte, compressor ID, size int) (_ []byte, err error) {
	e.shuffled = slices.Grow(e.shuffled[:0], len(chunk))[:len(chunk)]
	shuffle(e.shuffled, chunk, size)
	switch compressor {
	case Gzip:
		if e.gzip == nil {
			if e.gzip, err = zlib.NewWriterLevel(nil, gzipLevel); err != nil {
				return nil, err
			}
		}
		out := bytes.NewBuffer(dst)
		e.gzip.Reset(out)
		_, err = e.gzip.Write(e.shuffled)
		err = errors.Join(err, e.gzip.Close())
		return out.Bytes(), err
	case Zstd:
		if e.zstd == nil {
			// Readers take the size from the frame, and only a single segment is sure to state it.
			e.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(zstdLevel)),
				zstd.WithEncoderConcurrency(1), zstd.WithSingleSegment(true), zstd.WithAllLitEntropyCompression(true))
			if err != nil {
				return nil, err
			}
		}
		return e.zstd.EncodeAll(e.shuffled, dst), nil
	default:
		return nil, fmt.Errorf("cannot compress with filter %d", compressor)
	}
}
