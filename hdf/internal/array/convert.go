package array

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	"github.com/gopipe/gopipe/hdf/internal/h5"
	"github.com/gopipe/gopipe/pipe"
)

// isReady reports whether stored numbers are already what a column holds.
func isReady(t *h5.Type) bool {
	return !t.Swapped && t.Size == t.Value.Size() && t.Value != pipe.Bool
}

// convert turns stored numbers into a column's, and returns the bytes that it has put into dst.
func convert(dst, stored []byte, t *h5.Type) int {
	order, n := binary.NativeEndian, len(stored)/t.Size
	dst = dst[:n*t.Value.Size()]
	switch {
	case isReady(t):
		copy(dst, stored)
	case t.Value == pipe.Bool:
		for i, value := range stored {
			dst[i] = min(value, 1)
		}
	case t.Encoding == h5.Half || t.Encoding == h5.Brain:
		widen(dst, stored, t)
	case t.Size == 2:
		for i := range n {
			order.PutUint16(dst[2*i:], bits.ReverseBytes16(order.Uint16(stored[2*i:])))
		}
	case t.Size == 4:
		for i := range n {
			order.PutUint32(dst[4*i:], bits.ReverseBytes32(order.Uint32(stored[4*i:])))
		}
	default:
		for i := range n {
			order.PutUint64(dst[8*i:], bits.ReverseBytes64(order.Uint64(stored[8*i:])))
		}
	}
	return len(dst)
}

func widen(dst, stored []byte, t *h5.Type) {
	var halves *[1 << 16]uint32
	if t.Encoding == h5.Half {
		halves = halfTable()
	}
	// The usual case takes four values a turn, as the checks of a turn cost more than a value.
	for ; halves != nil && !t.Swapped && len(stored) >= 8 && len(dst) >= 16; stored, dst = stored[8:], dst[16:] {
		if four := binary.NativeEndian.Uint64(stored); areNormal(four) {
			binary.NativeEndian.PutUint64(dst, widenNormal(binary.NativeEndian.Uint32(stored)))
			binary.NativeEndian.PutUint64(dst[8:], widenNormal(binary.NativeEndian.Uint32(stored[4:])))
			continue
		}
		binary.NativeEndian.PutUint32(dst, halves[binary.NativeEndian.Uint16(stored)])
		binary.NativeEndian.PutUint32(dst[4:], halves[binary.NativeEndian.Uint16(stored[2:])])
		binary.NativeEndian.PutUint32(dst[8:], halves[binary.NativeEndian.Uint16(stored[4:])])
		binary.NativeEndian.PutUint32(dst[12:], halves[binary.NativeEndian.Uint16(stored[6:])])
	}
	for ; len(stored) >= 2 && len(dst) >= 4; stored, dst = stored[2:], dst[4:] {
		narrow := binary.NativeEndian.Uint16(stored)
		if t.Swapped {
			narrow = bits.ReverseBytes16(narrow)
		}
		wide := uint32(narrow) << 16
		if halves != nil {
			wide = halves[narrow]
		}
		binary.NativeEndian.PutUint32(dst, wide)
	}
}

// areNormal reports whether none of four 16-bit IEEE floats has the least or the greatest exponent.
// Those need no table, which training would push out of the cache between two batches.
func areNormal(four uint64) bool {
	const each = 0x0001_0001_0001_0001
	exponents := four & (0x7c00 * each)
	return (exponents+0x7c00*each)&^(exponents+0x0400*each)&(0x8000*each) == 0x8000*each
}

func widenNormal(two uint32) uint64 {
	const each = 1<<32 | 1
	apart := uint64(two&0xffff) | uint64(two>>16)<<32
	return apart&(0x8000*each)<<16 | (apart&(0x7fff*each)<<13 + (127-15)<<23*each)
}

// halfTable gives the bits of the float32 that equals each 16-bit IEEE float.
var halfTable = sync.OnceValue(func() *[1 << 16]uint32 {
	var table [1 << 16]uint32
	for half := range uint32(len(table)) {
		sign, exponent, mantissa := half>>15<<31, half>>10&0x1f, half&0x3ff
		switch exponent {
		case 0:
			table[half] = sign | math.Float32bits(float32(mantissa)/(1<<24))
		case 0x1f:
			table[half] = sign | 0xff<<23 | mantissa<<13
		default:
			table[half] = sign | (exponent+127-15)<<23 | mantissa<<13
		}
	}
	return &table
})

// IntegerAt returns value i of integers in the machine's byte order. Those above math.MaxInt64 come out negative.
func IntegerAt(values []byte, i int, t pipe.DType) int64 {
	order := binary.NativeEndian
	switch t {
	case pipe.Int32:
		return int64(int32(order.Uint32(values[4*i:])))
	case pipe.Uint32:
		return int64(order.Uint32(values[4*i:]))
	case pipe.Int16:
		return int64(int16(order.Uint16(values[2*i:])))
	case pipe.Uint16:
		return int64(order.Uint16(values[2*i:]))
	case pipe.Int8:
		return int64(int8(values[i]))
	case pipe.Uint8:
		return int64(values[i])
	default:
		return int64(order.Uint64(values[8*i:]))
	}
}
