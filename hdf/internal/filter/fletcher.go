package filter

import (
	"encoding/binary"
	"errors"
)

const checksumBytes = 4

var errChecksum = errors.New("the checksum does not match")

// verifyFletcher32 returns data without the checksum at its end.
func verifyFletcher32(data []byte) ([]byte, error) {
	end := len(data) - checksumBytes
	if end < 0 {
		return nil, errChecksum
	}
	sum, stored := fletcher32(data[:end]), binary.LittleEndian.Uint32(data[end:])
	// Before 1.6.3, libhdf5 swapped the bytes of each half.
	if swapped := sum&0x00ff00ff<<8 | sum>>8&0x00ff00ff; stored != sum && stored != swapped {
		return nil, errChecksum
	}
	return data[:end], nil
}

// fletcher32 sums big-endian 16-bit words in one's complement, so only an empty sum is 0.
func fletcher32(data []byte) uint32 {
	const bytesWithoutOverflow = 1 << 20
	var low, high uint64
	for len(data) > 0 {
		part := data[:min(len(data), bytesWithoutOverflow)]
		data = data[len(part):]
		for ; len(part) >= 8; part = part[8:] {
			words := binary.BigEndian.Uint64(part)
			a, b, c, d := words>>48, words>>32&0xffff, words>>16&0xffff, words&0xffff
			high += 4*(low+a) + 3*b + 2*c + d
			low += a + b + c + d
		}
		for ; len(part) > 0; part = part[min(len(part), 2):] {
			var word [2]byte
			copy(word[:], part)
			low += uint64(binary.BigEndian.Uint16(word[:]))
			high += low
		}
		low, high = fold(low), fold(high)
	}
	return uint32(high<<16 | low)
}

func fold(sum uint64) uint64 {
	for sum > 0xffff {
		sum = sum&0xffff + sum>>16
	}
	return sum
}
