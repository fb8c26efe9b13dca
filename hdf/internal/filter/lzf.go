package filter

import "errors"

var errLZF = errors.New("the data does not decode to a whole chunk")

// An LZF item starts with a byte whose top three bits say what it is: 0 for a run of literals,
// else a match of that length plus two, where 7 takes more length from the next byte.
const (
	lzfKindShift = 5
	lzfLowBits   = 1<<lzfKindShift - 1
	lzfLongMatch = 7
)

func unLZF(dst, src []byte) error {
	out := 0
	for in := 0; in < len(src); {
		kind, low := int(src[in]>>lzfKindShift), int(src[in]&lzfLowBits)
		in++
		if kind == 0 {
			n := low + 1
			if in+n > len(src) || out+n > len(dst) {
				return errLZF
			}
			copy(dst[out:], src[in:in+n])
			in, out = in+n, out+n
			continue
		}
		n := kind + 2
		if kind == lzfLongMatch && in < len(src) {
			n += int(src[in])
			in++
		}
		if in >= len(src) {
			return errLZF
		}
		distance := (low<<8 | int(src[in])) + 1
		in++
		if distance > out || out+n > len(dst) {
			return errLZF
		}
		repeat(dst, out, distance, n)
		out += n
	}
	if out != len(dst) {
		return errLZF
	}
	return nil
}

// repeat continues dst[:at] by n bytes that start distance back, and may run into themselves.
func repeat(dst []byte, at, distance, n int) {
	for from, end := at-distance, at+n; at < end; {
		at += copy(dst[at:end], dst[from:at])
	}
}

// sizeOfLZF returns the bytes that src decodes to, if it is sound.
func sizeOfLZF(src []byte) int64 {
	var size int64
	for in := 0; in+1 < len(src); {
		switch kind := int(src[in] >> lzfKindShift); kind {
		case 0:
			size += int64(src[in]) + 1
			in += int(src[in]) + 2
		case lzfLongMatch:
			size += lzfLongMatch + 2 + int64(src[in+1])
			in += 3
		default:
			size += int64(kind) + 2
			in += 2
		}
	}
	return size
}
