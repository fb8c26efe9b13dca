package pipe

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/gopipe/gopipe/sharding"
)

// table is an index over a source: which example each entry reads, and how long its fields are.
// A slice stays nil, and costs nothing, until a stage needs it.
type table struct {
	options *DatasetOptions
	source  Source
	len     int
	// examples gives each entry's example, never falling, and chunks its number within that example.
	examples, chunks []uint32
	excluded         []bool
	groups           []uint32
	lengths          map[*node][]int32
	shortChunks      int

	// numbers gives the entries' IDs, where some entries are never used.
	numbers []uint32
	// firstRow and firstID place a Scanner's window in the whole.
	firstRow, firstID int64
	// dropped counts what edits left out, where that is yet to be logged.
	dropped tally
}

func newTable(source Source, options *DatasetOptions) *table {
	return &table{options: options, source: source, len: source.Len(), lengths: map[*node][]int32{}}
}

func (t *table) example(entry uint32) int64 {
	if t.examples == nil {
		return int64(entry)
	}
	return int64(t.examples[entry])
}

func (t *table) chunkOf(entry uint32) uint32 {
	if t.chunks == nil {
		return 0
	}
	return t.chunks[entry]
}

func (t *table) isExcluded(entry int) bool { return t.excluded != nil && t.excluded[entry] }

func (t *table) included() int {
	n := t.len
	for _, excluded := range t.excluded {
		if excluded {
			n--
		}
	}
	return n
}

// keep removes the entries that it is told to. It asks about each once, in order.
func (t *table) keep(wanted func(entry int) bool) {
	entries := make([]uint32, 0, t.len)
	for entry := range t.len {
		if wanted(entry) {
			entries = append(entries, uint32(entry))
		}
	}
	if len(entries) < t.len {
		t.remap(entries)
	}
}

// remap makes entry i what entries[i] was. It keeps entries' memory.
func (t *table) remap(entries []uint32) {
	t.len = len(entries)
	t.chunks, t.excluded, t.groups = gathered(t.chunks, entries), gathered(t.excluded, entries), gathered(t.groups, entries)
	for n, lengths := range t.lengths {
		t.lengths[n] = gathered(lengths, entries)
	}
	for i, entry := range entries {
		entries[i] = uint32(t.example(entry))
	}
	if t.examples = entries; entries == nil {
		t.examples = []uint32{}
	}
}

func gathered[T any](values []T, at []uint32) []T {
	if values == nil || at == nil {
		return nil
	}
	result := make([]T, len(at))
	for i, position := range at {
		result[i] = values[position]
	}
	return result
}

// lengthsOf returns every entry's steps in a node, or nil if it is no sequence.
func (t *table) lengthsOf(ctx context.Context, n *node) (lengths []int32, err error) {
	lengths, known := t.lengths[n]
	switch {
	case known || !n.field.Sequence:
		return lengths, nil
	case n.apply == nil:
		lengths, err = t.sourceLengths(ctx, n.field.Name)
	case n.length != nil:
		lengths, err = t.declaredLengths(ctx, n)
	default:
		lengths, err = remember(t, n, "lengths", func() ([]int32, error) { return t.measure(ctx, n) })
	}
	if err == nil {
		t.lengths[n] = lengths
	}
	return lengths, err
}

func (t *table) sourceLengths(ctx context.Context, field string) ([]int32, error) {
	lengths, err := t.source.Lengths(ctx, field)
	if err != nil {
		return nil, err
	}
	if len(lengths) != t.source.Len() {
		return nil, fmt.Errorf("the source gives %d lengths of field %q for its %d examples", len(lengths), field, t.source.Len())
	}
	if t.examples != nil {
		lengths = gathered(lengths, t.examples)
	}
	return lengths, nil
}

func (t *table) declaredLengths(ctx context.Context, n *node) ([]int32, error) {
	input, err := t.lengthsOf(ctx, n.inputs[0].node)
	if err != nil {
		return nil, err
	}
	lengths := make([]int32, t.len)
	for entry := range lengths {
		steps := int32(1)
		if input != nil {
			steps = input[entry]
		}
		if lengths[entry] = n.length(steps, t.chunkOf(uint32(entry))); lengths[entry] < 0 {
			return nil, fmt.Errorf("the stage that makes field %q declares a length of %d", n.field.Name, lengths[entry])
		}
	}
	if slices.Equal(lengths, input) {
		return input, nil
	}
	return lengths, nil
}

// index gives the plan its view of the table, and forgets the lengths of all other fields.
func (t *table) index(ctx context.Context, fields []binding, subset sharding.Subset) (*sharding.Index, error) {
	index := &sharding.Index{Len: t.len, Subset: subset, Groups: t.groups, Excluded: t.excluded}
	needed := map[*node][]int32{}
	for _, b := range fields {
		lengths, err := t.lengthsOf(ctx, b.node)
		if err != nil {
			return nil, err
		}
		needed[b.node] = lengths
		index.Fields = append(index.Fields, sharding.Lengths{Field: b.Name, Values: lengths})
	}
	t.lengths = needed
	if source, ok := t.source.(Weighted); ok {
		examples, entries := 0, 0
		for _, part := range source.Parts() {
			examples += part.Len
			end := examples
			if t.examples != nil {
				end, _ = slices.BinarySearch(t.examples, uint32(examples))
			}
			index.Parts = append(index.Parts, sharding.Part{Len: end - entries, Weight: part.Weight})
			entries = end
		}
	}
	return index, nil
}

// number gives the usable entries IDs without gaps, the same to all of a group, and counts them.
func (t *table) number() int {
	if t.excluded == nil && t.groups == nil {
		return t.len
	}
	var numberOfGroup []uint32 // one above the number; 0 until the group is met
	if len(t.groups) > 0 {
		numberOfGroup = make([]uint32, slices.Max(t.groups)+1)
	}
	t.numbers = make([]uint32, t.len)
	next := uint32(0)
	for entry := range t.numbers {
		switch {
		case t.isExcluded(entry):
		case t.groups != nil && numberOfGroup[t.groups[entry]] > 0:
			t.numbers[entry] = numberOfGroup[t.groups[entry]] - 1
		default:
			t.numbers[entry] = next
			if next++; t.groups != nil {
				numberOfGroup[t.groups[entry]] = next
			}
		}
	}
	return int(next)
}

func (t *table) id(entry uint32) int64 {
	if t.numbers != nil {
		entry = t.numbers[entry]
	}
	return t.firstID + int64(entry)
}

// hash identifies which entries there are.
func (t *table) hash() [5]uint64 {
	return [5]uint64{uint64(t.len), hashOf(t.examples), hashOf(t.chunks), hashOf(t.excluded), hashOf(t.groups)}
}

func hashOf[T bool | int32 | uint32](values []T) uint64 {
	return xxh3.Hash(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T)))))
}
