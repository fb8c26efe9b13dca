package largest

import (
	"math"
	"slices"
	"testing"
)

func TestTheLargestIsFoundAtEveryPositionAndNothingBeyondIsRead(t *testing.T) {
	const mask, low, high = 0xf000000f, 0x7ffffff1, 0x80000002
	for _, n := range []int{1, 3, 4, 31, 32, 33, 64, 101} {
		for at := range n {
			fenced := slices.Concat([]uint32{math.MaxUint32}, slices.Repeat([]uint32{low}, n), []uint32{math.MaxUint32})
			words := fenced[1 : n+1]
			words[at] = high
			if fast, slow := Masked(words, mask), plain(words, mask); fast != high || slow != high {
				t.Fatalf("at %d of %d: got %x and %x", at, n, fast, slow)
			}
		}
	}
	if got := Masked(nil, mask); got != 0 {
		t.Errorf("no words give %x", got)
	}
}
