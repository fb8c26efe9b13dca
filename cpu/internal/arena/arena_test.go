package arena

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"
)

func TestBlocksKeepTheirContent(t *testing.T) {
	var a Arena
	defer a.Close()
	rng := rand.New(rand.NewPCG(1, 2))
	var live [][]byte
	for round := range 300 {
		size := 1 + rng.IntN(3*leastInSlab)
		if round%100 == 50 {
			size += slabSize
		}
		block, err := a.Alloc(size)
		if err != nil || len(block) != size || uintptr(unsafe.Pointer(&block[0]))%Alignment != 0 {
			t.Fatalf("Alloc(%d) gives %d bytes at %p, %v", size, len(block), block, err)
		}
		copy(block, bytes.Repeat([]byte{byte(size) | 1}, size))
		for live = append(live, block); len(live) > rng.IntN(12); {
			i := rng.IntN(len(live))
			if old := live[i]; bytes.Count(old, []byte{byte(len(old)) | 1}) != len(old) {
				t.Fatalf("round %d: a block of %d bytes has changed", round, len(old))
			}
			a.Free(live[i])
			live = slices.Delete(live, i, i+1)
		}
	}
}

func TestFreedMemoryReturns(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("blocks are on Go's heap here")
	}
	var a Arena
	defer a.Close()
	for range 10 {
		block, err := a.Alloc(slabSize / 2)
		if err != nil {
			t.Fatal(err)
		}
		block[0] = 1
		if a.Free(block); block[0] != 0 {
			t.Fatal("the page is still held")
		}
	}
	if len(a.slabs) != 1 {
		t.Errorf("one block at a time takes %d slabs", len(a.slabs))
	}
}

func TestASlabsLastBlockLeavesNoGap(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("blocks are on Go's heap here")
	}
	var a Arena
	defer a.Close()
	alloc := func() []byte {
		block, err := a.Alloc(leastInSlab)
		if err != nil {
			t.Fatal(err)
		}
		return block
	}
	alloc()
	last := alloc()
	if a.Free(last); &alloc()[0] != &last[0] {
		t.Error("the next block lies elsewhere")
	}
}
