package array

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/hdf/internal/filter"
	"github.com/gopipe/gopipe/hdf/internal/h5"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

const (
	// blockTarget is the size of a block where the chunks leave a choice.
	blockTarget = 32 << 10
	// largestPlainBlock is the most that is read at once of chunks that could be read in part.
	largestPlainBlock = 16 << 20
)

type access uint8

const (
	throughLibrary access = iota
	throughMapping
	throughChunks
)

// Array is a dataset, or one member of a compound dataset, seen as rows along its first axis.
type Array struct {
	Path string
	Type h5.Type
	// Scalar datasets have no axes; they count as one row.
	Scalar bool
	Rows   int64
	// Shape lists the axes of one row.
	Shape []int

	file    *File
	backing *backing
	dataset h5.Dataset
	access  access
	// rowBytes is a row's stored size; Variable elements count as their references to the heap.
	rowBytes  int
	blockRows int64
	heap      *heap
	parts     []part
}

// Arrays returns the dataset at path, or the members of a compound one. Each must be Prepared before it is read.
func (f *File) Arrays(path string) ([]*Array, error) {
	var arrays []*Array
	err := f.withDataset(path, func(s *h5.Scope, dataset h5.ID) {
		d := s.Describe(dataset)
		if s.Failed() {
			return
		}
		backing := f.backingAt(s, d.File)
		for _, t := range d.Types {
			a := &Array{Path: path, Type: t, Scalar: len(d.Dims) == 0, Rows: 1, file: f, backing: backing, dataset: d}
			if !a.Scalar {
				a.Rows = d.Dims[0]
				for _, n := range d.Dims[1:] {
					a.Shape = append(a.Shape, int(n))
				}
			}
			a.Shape = append(a.Shape, t.Shape...)
			arrays = append(arrays, a)
		}
	})
	if err == nil {
		return arrays, nil
	}
	if kind, err := f.Kind(path); err != nil {
		return nil, err
	} else if kind != Dataset {
		return nil, f.Errorf(path, "there is no such dataset: write the file again with it")
	}
	return nil, err
}

// Array returns the dataset at path, ready to be read.
func (f *File) Array(path string) (*Array, error) {
	arrays, err := f.Arrays(path)
	if err != nil {
		return nil, err
	}
	if len(arrays) != 1 || arrays[0].Type.Member != nil {
		return nil, f.Errorf(path, "it holds compound values, which only a file of columns may: store each member by itself")
	}
	return arrays[0], arrays[0].Prepare()
}

// Name returns the path and member, joined by dots.
func (a *Array) Name() string {
	return strings.Join(append(strings.Split(a.Path, "/"), a.Type.Member...), ".")
}

// Field describes the values of one row.
func (a *Array) Field(name string) pipe.Field {
	return pipe.Field{Name: name, Type: a.Type.Value, Shape: a.Shape, Classes: len(a.Type.Labels), Labels: a.Type.Labels}
}

// IsList reports whether each row is a list of numbers of its own length.
func (a *Array) IsList() bool { return a.Type.Variable && !a.Type.IsString() }

// Errorf returns an error that names the file and the dataset.
func (a *Array) Errorf(format string, args ...any) error {
	return a.file.Errorf(a.Path, format, args...)
}

// Prepare chooses how to read the array, or says why it cannot be.
func (a *Array) Prepare() error {
	const fix = "store it as numbers or strings, or leave it out with `columns`"
	switch {
	case a.Type.Value == 0:
		return a.Errorf("it holds %s: %s", a.Type.Unsupported, fix)
	case a.IsList() && len(a.Shape) > 0:
		return a.Errorf("it holds several variable-length lists a row: %s", fix)
	}
	rowBytes := product(int64(a.elementBytes()), a.Shape)
	if rowBytes > int64(a.file.limits.Sequence) {
		return a.tooLarge("one row", rowBytes, "sequence", a.file.limits.Sequence)
	}
	total := product(rowBytes, []int64{a.Rows})
	if total == math.MaxInt64 {
		return a.file.corrupt(a.Path, fmt.Errorf("it claims %d rows", a.Rows))
	}
	a.rowBytes, a.blockRows = int(rowBytes), max(blockTarget/max(rowBytes, 1), 1)

	d := &a.dataset
	raw := a.Type.Encoding != h5.Converted && a.Type.Member == nil && (!a.Type.Variable || d.Heap.Usable)
	if a.Type.Variable {
		a.heap = &heap{base: d.Heap.Base}
	}
	switch {
	case total == 0:
		a.access, d.Offset = throughMapping, 0
	case d.Chunk != nil:
		return a.prepareChunks(raw)
	case d.Offset >= 0 && raw:
		if total > a.backing.mapping.Size()-d.Offset {
			return a.Errorf("its data reaches past the end of the file, which is truncated or corrupt: copy or write it again")
		}
		a.access = throughMapping
	default:
		return a.findParts(total)
	}
	return nil
}

func (a *Array) prepareChunks(raw bool) error {
	d := &a.dataset
	if len(d.Chunk) != len(d.Dims) || slices.Contains(d.Chunk, 0) {
		return a.file.corrupt(a.Path, fmt.Errorf("its chunks have the shape %v", d.Chunk))
	}
	chunkBytes := product(product(int64(a.elementBytes()), a.Type.Shape), d.Chunk)
	// Chunks that split the rows are decoded side by side.
	blockBytes := max(chunkBytes, product(int64(a.rowBytes), []int64{min(d.Chunk[0], a.Rows)}))
	if len(d.Filters) == 0 && blockBytes > min(largestPlainBlock, int64(a.file.limits.Chunk)) {
		return nil
	}
	if blockBytes > int64(a.file.limits.Chunk) {
		return a.tooLarge("one row of its chunks", blockBytes, "chunk", a.file.limits.Chunk)
	}
	a.blockRows = d.Chunk[0] * max(blockTarget/blockBytes, 1)
	if raw && !d.BareEdges && filter.Decodable(d.Filters) {
		a.access = throughChunks
		return nil
	}
	return a.file.Do(a.Path, func(s *h5.Scope, _ h5.ID) { checkFilters(s, d.Filters) })
}

func checkFilters(s *h5.Scope, filters []filter.Spec) {
	for _, spec := range filters {
		if !s.HasFilter(spec.ID) {
			s.Fail(fmt.Errorf("it needs the filter %v, which is missing: point HDF5_PLUGIN_PATH at its plugin, or store the data with gzip or zstd", spec))
		}
	}
}

// CheckExamples refuses an array with more rows than could be indexed, if each is to be an example.
func (a *Array) CheckExamples() error {
	const lengthBytes = 4
	if size := product(lengthBytes, []int64{a.Rows}); size > int64(a.file.limits.Chunk) {
		return a.tooLarge(fmt.Sprintf("the index of its %d rows", a.Rows), size, "chunk", a.file.limits.Chunk)
	}
	return nil
}

func (a *Array) elementBytes() int {
	if a.Type.Variable {
		return referenceBytes
	}
	return a.Type.Size
}

func (a *Array) tooLarge(what string, size int64, key string, limit sources.Bytes) error {
	return a.Errorf("%s takes %v, above the limit of %v: raise limits.%s if the file is sound", what, sources.Bytes(size), limit, key)
}

// product multiplies sizes, and gives math.MaxInt64 in place of an overflow.
func product[T int | int32 | int64](first int64, others []T) int64 {
	for _, n := range others {
		high, low := bits.Mul64(uint64(first), uint64(n))
		if first = int64(low); high != 0 || first < 0 {
			return math.MaxInt64
		}
	}
	return first
}
