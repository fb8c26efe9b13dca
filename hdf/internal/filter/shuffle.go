package filter

import "encoding/binary"

// shuffle puts the first bytes of all elements first, then the second bytes, and so on.
// Bytes after the last whole element stay where they are.
func shuffle(dst, src []byte, size int) {
	n := wholeElements(dst, src, size)
	for b := 0; n > 0 && b < size; b++ {
		plane := dst[b*n:][:n]
		for i := range plane {
			plane[i] = src[i*size+b]
		}
	}
}

func unshuffle(dst, src []byte, size int) {
	n := wholeElements(dst, src, size)
	if size == 4 {
		a, b, c, d := src[:n], src[n:][:n], src[2*n:][:n], src[3*n:][:n]
		for i := range a {
			binary.LittleEndian.PutUint32(dst[4*i:], uint32(a[i])|uint32(b[i])<<8|uint32(c[i])<<16|uint32(d[i])<<24)
		}
		return
	}
	for b := 0; n > 0 && b < size; b++ {
		for i, value := range src[b*n:][:n] {
			dst[i*size+b] = value
		}
	}
}

// wholeElements copies the bytes that are not shuffled, and returns how many elements are.
func wholeElements(dst, src []byte, size int) int {
	n := 0
	if size > 1 {
		n = len(src) / size
	}
	copy(dst[n*size:], src[n*size:])
	return n
}
