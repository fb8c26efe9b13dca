// Package filter does and undoes HDF5's common chunk filters outside libhdf5, and so outside its lock.
package filter

import (
	"fmt"
	"slices"
)

// ID is a filter's registered number.
type ID int

// The filters that this package undoes.
const (
	Gzip       ID = 1
	Shuffle    ID = 2
	Fletcher32 ID = 3
	LZF        ID = 32000
	Zstd       ID = 32015
)

var names = map[ID]string{
	Gzip: "gzip", Shuffle: "shuffle", Fletcher32: "Fletcher-32", LZF: "lzf", Zstd: "zstd",
	4: "szip", 5: "n-bit", 6: "scale-offset", 305: "lzo", 307: "bzip2", 32001: "blosc", 32003: "snappy",
	32004: "lz4", 32008: "bitshuffle", 32013: "zfp", 32017: "sz", 32018: "fcidecomp", 32019: "jpeg",
	32024: "sz3", 32026: "blosc2", 32028: "sperr",
}

// String returns the filter's usual name, or "" if it is not a well-known one.
func (id ID) String() string { return names[id] }

// Spec is one filter of a dataset.
type Spec struct {
	ID ID
	// Name is what the file calls it, if anything.
	Name string
	// Setting is its first parameter: the bytes of an element for Shuffle, the level for a compressor.
	Setting int
}

func (s Spec) String() string {
	name := s.ID.String()
	if name == "" {
		name = fmt.Sprintf("%q", s.Name)
	}
	return fmt.Sprintf("%s (number %d)", name, s.ID)
}

// decompressors fill all of dst from src, or fail.
var decompressors = map[ID]func(dst, src []byte) error{Gzip: unzlib, LZF: unLZF, Zstd: unzstd}

// Decodable reports whether a Decoder can undo the filters. It cannot with two compressors, since
// nothing records the size between them.
func Decodable(filters []Spec) bool {
	compressors := 0
	for _, spec := range filters {
		switch {
		case decompressors[spec.ID] != nil:
			compressors++
		case spec.ID != Shuffle && spec.ID != Fletcher32:
			return false
		}
	}
	return compressors <= 1
}

// Decoder undoes filters, reusing its memory. The zero value is ready; it serves one goroutine at a time.
type Decoder struct {
	spare [2][]byte
	turn  int
}

// Decode fills dst with the chunk that Decodable filters turned into stored.
// Bit i of skipped is set if filter i was not applied to this chunk.
func (d *Decoder) Decode(dst, stored []byte, filters []Spec, skipped uint32) error {
	var room [8]Spec
	applied, checksums := room[:0], 0
	for i, spec := range filters {
		if skipped>>i&1 == 0 {
			applied = append(applied, spec)
			if spec.ID == Fletcher32 {
				checksums++
			}
		}
	}
	data := stored
	for i, spec := range slices.Backward(applied) {
		var err error
		switch spec.ID {
		case Fletcher32:
			data, err = verifyFletcher32(data)
			checksums--
		case Shuffle:
			out := d.output(dst, len(data), i == 0)
			unshuffle(out, data, spec.Setting)
			data = out
		default:
			out := d.output(dst, len(dst)+checksumBytes*checksums, i == 0)
			err = decompressors[spec.ID](out, data)
			data = out
		}
		if err != nil {
			return fmt.Errorf("%v: %w", spec.ID, err)
		}
	}
	if len(data) != len(dst) {
		return fmt.Errorf("it holds %d bytes, not %d", len(data), len(dst))
	}
	if len(dst) > 0 && &data[0] != &dst[0] {
		copy(dst, data)
	}
	return nil
}

// output returns where a step is to put its size bytes: the last one writes straight into dst.
func (d *Decoder) output(dst []byte, size int, last bool) []byte {
	if last && size == len(dst) {
		return dst
	}
	d.turn ^= 1
	d.spare[d.turn] = slices.Grow(d.spare[d.turn][:0], size)[:size]
	return d.spare[d.turn]
}

// largestChunk is the most that HDF5's format allows a filtered chunk.
const largestChunk = 1<<32 - 1

// Decompress undoes LZF or Zstd where the size of the result is not known.
func Decompress(id ID, stored []byte) ([]byte, error) {
	if id == Zstd {
		return zstdUnsized().DecodeAll(stored, nil)
	}
	size := sizeOfLZF(stored)
	if size > largestChunk {
		return nil, errLZF
	}
	dst := make([]byte, size)
	return dst, unLZF(dst, stored)
}
