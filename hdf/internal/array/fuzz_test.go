package array

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func FuzzHeap(f *testing.F) {
	object := func(number uint64, text string) []byte {
		header := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, number), uint64(len(text)))
		return append(append(header, text...), make([]byte, -len(text)&7)...)
	}
	objects := append(object(2, "abc"), object(1, "defghijkl")...)
	file := append(binary.LittleEndian.AppendUint64([]byte("userblockGCOL\x01\x00\x00\x00"), uint64(headerBytes+len(objects))), objects...)
	reference := func(length uint32, address uint64, number uint32) []byte {
		order := binary.LittleEndian
		return order.AppendUint32(order.AppendUint64(order.AppendUint32(nil, length), address), number)
	}
	if got, err := (&heap{base: 4}).object(file, reference(9, 5, 1), 1); err != nil || string(got) != "defghijkl" {
		f.Fatalf("got %q, %v", got, err)
	}
	f.Add(file, uint32(9), uint64(5), uint32(1))
	f.Add(file, uint32(3), ^uint64(3), uint32(2))
	f.Fuzz(func(t *testing.T, file []byte, length uint32, address uint64, number uint32) {
		h := &heap{base: 4}
		first, err := h.object(file, reference(length, address, number), 1)
		if err == nil && (len(first) != int(length) || !bytes.Contains(file, first)) {
			t.Fatalf("got %q for a length of %d", first, length)
		}
		if indexed, _ := h.object(file, reference(length, address, number), 1); !bytes.Equal(first, indexed) {
			t.Fatalf("got %q, and then %q", first, indexed)
		}
	})
}

func FuzzSuperblock(f *testing.F) {
	f.Add([]byte(Signature + "\x03\x08\x08\x01"))
	f.Add(append(make([]byte, 512), Signature+"\x01"...))
	f.Fuzz(func(t *testing.T, file []byte) {
		s, found := findSuperblock(bytes.NewReader(file))
		if found && !bytes.HasPrefix(file[s.at:], []byte(Signature)) || !found && bytes.HasPrefix(file, []byte(Signature)) {
			t.Fatalf("found is %v, at %d", found, s.at)
		}
		if found && s.leastSize() <= uint64(s.at) {
			t.Fatalf("the file may end at %d, before its superblock", s.leastSize())
		}
	})
}
