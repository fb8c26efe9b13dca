package kernel

import (
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/keyed"
)

// Dropout zeroes a share of the elements and multiplies the rest by Scale. Which ones is a pure
// function of the key, sequence, position and channel, the same on every device, so no mask is stored.
// The zero Dropout keeps everything.
type Dropout struct {
	// Rate is at least 0 and below 1.
	Rate float32
	Key  uint64
	// Sequence and Position are those of the rows' Layout.
	Sequence, Position device.Buffer
}

// Scale returns the factor on kept elements.
func (d Dropout) Scale() float32 { return 1 / (1 - d.Rate) }

// Threshold returns the least value of DropoutBits that keeps an element.
func (d Dropout) Threshold() uint32 { return uint32(float64(d.Rate) * (1 << 32)) }

// RowKey returns the key of one row.
func (d Dropout) RowKey(sequence, position int32) uint64 {
	return uint64(keyed.Key(d.Key).With(uint64(sequence)<<32 | uint64(position)))
}

// DropoutBits returns the random bits of one channel of a row. It needs only 32-bit arithmetic,
// so that it vectorises.
func DropoutBits(rowKey uint64, channel uint32) uint32 {
	x := uint32(rowKey) + channel*0x9e3779b9
	x = (x ^ x>>16) * 0x85ebca6b
	x = (x ^ x>>13 ^ uint32(rowKey>>32)) * 0xc2b2ae35
	return x ^ x>>16
}
