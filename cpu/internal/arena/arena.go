// Package arena holds a device's buffers. Where it can, it keeps the large ones outside Go's heap:
// there the collector would let as much garbage gather again, and free nothing at once. It also asks
// for huge pages, since a step walks through more small ones than the processor keeps addresses for.
package arena

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"unsafe"
)

const (
	// Alignment is where every block begins: on a cache line.
	Alignment = 64

	leastInSlab = 32 << 10
	slabSize    = 16 << 20
	// leastAlone is a huge page. A block of that size shares no slab, or the system would later fill
	// the hole that it leaves to make huge pages for its neighbours.
	leastAlone = 2 << 20
	// stagger varies where blocks begin in a page, so that they do not compete for the same cache sets.
	stagger = 5 * Alignment
)

// Arena serves one goroutine at a time. Its zero value is empty.
type Arena struct {
	slabs []*slab
	// blocks finds a block's pages by its first byte.
	blocks map[*byte]pages
}

// slab is handed out front to back, and again once all of it has come back. Its last block is reused at once,
// since a gap would only push later blocks into a further huge page.
type slab struct {
	memory       []byte
	used, blocks int
	// single is true of a slab for one large block at a time.
	single bool
}

type pages struct {
	slab   *slab
	from   int
	memory []byte
}

// OnHeap returns size aligned zeros that the collector looks after.
func OnHeap(size int) []byte {
	block := make([]byte, size+Alignment)
	skip := int(-uintptr(unsafe.Pointer(&block[0])) % Alignment)
	return block[skip : skip+size]
}

// Alloc returns size bytes, at most Limit.
func (a *Arena) Alloc(size int) ([]byte, error) {
	if size < leastInSlab {
		return OnHeap(size), nil
	}
	page := os.Getpagesize()
	skip := len(a.blocks) * stagger % page
	need := (skip + size + page - 1) / page * page
	alone := size >= leastAlone
	i := slices.IndexFunc(a.slabs, func(s *slab) bool {
		return s.single == alone && (!alone || s.blocks == 0) && len(s.memory)-s.used >= need
	})
	if i < 0 {
		// Spare room costs only addresses, and lets the slab serve a somewhat larger block later.
		memory, err := reserve((need + slabSize - 1) / slabSize * slabSize)
		if errors.Is(err, errors.ErrUnsupported) {
			return OnHeap(size), nil
		} else if err != nil {
			return nil, err
		}
		i, a.slabs = len(a.slabs), append(a.slabs, &slab{memory: memory, single: alone})
	}
	s := a.slabs[i]
	if alone {
		// The rest of a last huge page would serve no other block.
		limitHugePages(s.memory, need/leastAlone*leastAlone)
	}
	p := pages{s, s.used, s.memory[s.used : s.used+need]}
	s.used, s.blocks = s.used+need, s.blocks+1
	if a.blocks == nil {
		a.blocks = map[*byte]pages{}
	}
	a.blocks[&p.memory[skip]] = p
	return p.memory[skip : skip+size : skip+size], nil
}

// Free gives the memory of a block from Alloc back to the system.
func (a *Arena) Free(block []byte) {
	p, ok := a.blocks[unsafe.SliceData(block)]
	if !ok {
		return
	}
	delete(a.blocks, unsafe.SliceData(block))
	if p.slab.blocks--; p.slab.blocks == 0 {
		p.slab.used, p.memory = 0, p.slab.memory
	} else if p.from+len(p.memory) == p.slab.used {
		p.slab.used = p.from
	}
	discard(p.memory)
}

// Close frees every block. Their addresses stay valid while a is reachable, so that work which
// outlives a failed run does not turn its error into a crash.
func (a *Arena) Close() {
	for _, s := range a.slabs {
		discard(s.memory)
		runtime.AddCleanup(a, release, s.memory)
	}
	a.slabs, a.blocks = nil, nil
}
