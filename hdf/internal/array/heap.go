package array

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"
)

// A variable-length element is a reference: its length (4 bytes), the address of a collection in
// the global heap (8) and the number of an object there (4). A collection is a header and then its
// objects, each a header and its bytes, padded to a multiple of 8.
const (
	referenceBytes      = 16
	collectionSignature = "GCOL\x01"
	headerBytes         = 16
	sizeInHeader        = 8
	heapAlignment       = 8
	largestIndexed      = heapAlignment * math.MaxUint16
)

var errHeap = errors.New("a variable-length value is not where its reference says")

// heap follows references. Objects can only be found by walking their collection, so it keeps
// where each one starts: two bytes an object.
type heap struct {
	base int64

	mu      sync.RWMutex
	indexes map[uint64][]uint16
}

// referencedLength returns the number of values that a reference stands for.
func referencedLength(reference []byte) int64 { return int64(binary.LittleEndian.Uint32(reference)) }

// object returns the values, of size bytes each, that a reference points to within file.
func (h *heap) object(file, reference []byte, size int) ([]byte, error) {
	want := uint64(referencedLength(reference)) * uint64(size)
	if want == 0 {
		return nil, nil
	}
	address, number := binary.LittleEndian.Uint64(reference[4:]), int(binary.LittleEndian.Uint32(reference[12:]))
	h.mu.RLock()
	index := h.indexes[address]
	h.mu.RUnlock()

	at := 0
	if index == nil {
		collection := h.collection(file, address)
		if len(collection) > largestIndexed {
			// Only a large object makes a large collection, and then few others share it.
			walkCollection(collection, func(found, start int) {
				if found == number {
					at = start
				}
			})
		} else {
			index = h.index(address, collection)
		}
	}
	if number < len(index) {
		at = heapAlignment * int(index[number])
	}
	if at == 0 {
		return nil, errHeap
	}
	object := file[h.base+int64(address):][at:]
	if binary.LittleEndian.Uint64(object[sizeInHeader:]) != want || want > uint64(len(object)-headerBytes) {
		return nil, errHeap
	}
	return object[headerBytes:][:want], nil
}

// collection returns the collection at address, or nil if there is none.
func (h *heap) collection(file []byte, address uint64) []byte {
	if room := int64(len(file)) - h.base - headerBytes; room < 0 || address > uint64(room) {
		return nil
	}
	rest := file[h.base+int64(address):]
	size := binary.LittleEndian.Uint64(rest[sizeInHeader:])
	if string(rest[:len(collectionSignature)]) != collectionSignature || size > uint64(len(rest)) {
		return nil
	}
	return rest[:size]
}

func (h *heap) index(address uint64, collection []byte) []uint16 {
	starts := make([]uint16, 0, len(collection)/(headerBytes+heapAlignment)+1)
	walkCollection(collection, func(number, start int) {
		if number >= len(starts) {
			starts = append(starts, make([]uint16, number+1-len(starts))...)
		}
		starts[number] = uint16(start / heapAlignment)
	})
	index := append([]uint16{}, starts...)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.indexes == nil {
		h.indexes = map[uint64][]uint16{}
	}
	h.indexes[address] = index
	return index
}

// walkCollection visits the objects up to the free space, which has the number 0, or to the first damaged one.
func walkCollection(collection []byte, visit func(number, start int)) {
	for start := headerBytes; start+headerBytes <= len(collection); {
		number := int(binary.LittleEndian.Uint16(collection[start:]))
		size := binary.LittleEndian.Uint64(collection[start+sizeInHeader:])
		if number == 0 || size > uint64(len(collection)-start-headerBytes) {
			return
		}
		visit(number, start)
		start += headerBytes + (int(size)+heapAlignment-1)&^(heapAlignment-1)
	}
}
