package filter

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

// plainLZF and plainFletcher32 follow the formats a byte at a time, as references.
func plainLZF(src []byte) (out []byte, ok bool) {
	next := func() int {
		if ok = ok && len(src) > 0; !ok {
			return 0
		}
		b := src[0]
		src = src[1:]
		return int(b)
	}
	for ok = true; ok && len(src) > 0; {
		control := next()
		if control < 32 {
			for range control + 1 {
				out = append(out, byte(next()))
			}
			continue
		}
		n := control / 32
		if n == 7 {
			n += next()
		}
		from := len(out) - (control%32*256 + next() + 1)
		for i := 0; i < n+2 && from >= 0; i++ {
			out = append(out, out[from+i])
		}
		ok = ok && from >= 0
	}
	return out, ok
}

func plainFletcher32(data []byte) uint32 {
	var low, high uint32
	for i := 0; i < len(data); i += 2 {
		if low += uint32(data[i]) << 8; i+1 < len(data) {
			low += uint32(data[i+1])
		}
		if low > 0xffff {
			low -= 0xffff
		}
		if high += low; high > 0xffff {
			high -= 0xffff
		}
	}
	return high<<16 | low
}

func FuzzLZF(f *testing.F) {
	f.Add([]byte{1, 'a', 'b', 7 << 5, 20, 1, 1 << 5, 0})
	f.Add([]byte{0, 'a', 1 << 5, 1})
	f.Add([]byte{0, 'a', 7 << 5})
	f.Fuzz(func(t *testing.T, src []byte) {
		want, ok := plainLZF(src)
		got, err := Decompress(LZF, src)
		if ok != (err == nil) || ok && !bytes.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v, %v", got, err, want, ok)
		}
		if unLZF(make([]byte, len(want)+1), src) == nil || len(want) > 0 && unLZF(make([]byte, len(want)-1), src) == nil {
			t.Fatal("a chunk of another size was accepted")
		}
	})
}

func FuzzFletcher32(f *testing.F) {
	f.Add([]byte("abcde"))
	f.Add([]byte{})
	f.Add(bytes.Repeat([]byte{0xff}, 1<<10+3))
	f.Fuzz(func(t *testing.T, data []byte) {
		stored := binary.LittleEndian.AppendUint32(slices.Clone(data), plainFletcher32(data))
		if got, err := verifyFletcher32(stored); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("a right checksum gave %v", err)
		}
		stored[len(data)] ^= 0x10
		if _, err := verifyFletcher32(stored); err == nil {
			t.Fatal("a wrong checksum was accepted")
		}
	})
}

func TestFletcher32OfALongChunk(t *testing.T) {
	data := bytes.Repeat([]byte{0xff, 0xfe, 0xff}, 1<<20+1)
	if got, want := fletcher32(data), plainFletcher32(data); got != want {
		t.Errorf("got %#x, want %#x", got, want)
	}
}

func FuzzShuffle(f *testing.F) {
	f.Add([]byte("abcdefghij"), uint8(4))
	f.Add([]byte("abcdefg"), uint8(2))
	f.Add([]byte("ab"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		shuffled, back := make([]byte, len(data)), make([]byte, len(data))
		shuffle(shuffled, data, int(size))
		if n := len(data) / max(int(size), 1); size > 1 && n > 1 && (shuffled[1] != data[size] || shuffled[n] != data[1]) {
			t.Fatalf("%v became %v", data, shuffled)
		}
		if unshuffle(back, shuffled, int(size)); !bytes.Equal(back, data) {
			t.Fatalf("%v came back as %v", data, back)
		}
	})
}

// FuzzDecoder gives any bytes to any list of filters. What is accepted must fill the chunk, and no more.
func FuzzDecoder(f *testing.F) {
	ids := []ID{Shuffle, Gzip, Zstd, LZF, Fletcher32}
	for i, id := range []ID{Gzip, Zstd} {
		stored, _ := new(Encoder).Append(nil, bytes.Repeat([]byte("abcd"), 16), id, 4)
		f.Add(stored, []byte{0, byte(1 + i)}, uint8(64), uint32(0))
	}
	f.Add([]byte{0, 'a', 0, 0, 0, 0}, []byte{3, 4}, uint8(1), uint32(2))
	f.Fuzz(func(t *testing.T, stored, choices []byte, size uint8, skipped uint32) {
		var filters []Spec
		for _, choice := range choices[:min(len(choices), 32)] {
			filters = append(filters, Spec{ID: ids[int(choice)%len(ids)], Setting: 4 + int(choice)/len(ids)})
		}
		if !Decodable(filters) {
			return
		}
		var decoder Decoder
		zeros, ones := make([]byte, int(size)+1), bytes.Repeat([]byte{1}, int(size)+1)
		first, second := decoder.Decode(zeros[:size], stored, filters, skipped), decoder.Decode(ones[:size], stored, filters, skipped)
		if (first == nil) != (second == nil) || first == nil && !bytes.Equal(zeros[:size], ones[:size]) || zeros[size] != 0 || ones[size] != 1 {
			t.Fatalf("got %v, %v and then %v, %v", zeros, first, ones, second)
		}
	})
}

func TestNoFlippedBitOfACompressedChunkChangesItsValues(t *testing.T) {
	chunk, random := make([]byte, 200), rand.New(rand.NewPCG(1, 1))
	for i := range chunk {
		chunk[i] = byte(random.IntN(1 + i%4*40))
	}
	var decoder Decoder
	for _, id := range []ID{Gzip, Zstd} {
		stored, err := new(Encoder).Append(nil, chunk, id, 4)
		got, filters := make([]byte, len(chunk)), Compression(id, 4)
		if err != nil || decoder.Decode(got, stored, filters, 0) != nil || !bytes.Equal(got, chunk) {
			t.Fatalf("%v: the chunk does not come back (%v)", id, err)
		}
		for bit := range 8 * len(stored) {
			damaged := slices.Clone(stored)
			damaged[bit/8] ^= 1 << (bit % 8)
			if decoder.Decode(got, damaged, filters, 0) == nil && !bytes.Equal(got, chunk) {
				t.Errorf("%v: bit %d changed the values unnoticed", id, bit)
			}
		}
		for _, size := range []int{len(chunk) - 1, len(chunk) + 1} {
			if decoder.Decode(make([]byte, size), stored, filters, 0) == nil {
				t.Errorf("%v: %d bytes were taken for %d", id, len(chunk), size)
			}
		}
	}
}
