// Package wav reads RIFF and RF64 WAVE files of integer or floating-point samples.
package wav

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

const (
	integerPCM = 1
	floatPCM   = 3
	extensible = 0xfffe
	// unknownSize is what RF64, and writers that cannot seek, put for a size.
	unknownSize = 0xffffffff
	convert     = "convert it, as with `ffmpeg -i IN OUT.wav`"
)

// Header describes a file's samples.
type Header struct {
	Rate, Channels int
	// Frames counts the samples of one channel.
	Frames int64
	// Start is where the samples begin.
	Start int64

	sampleBytes int
	isFloat     bool
}

// Bytes returns the size of the stored samples.
func (h Header) Bytes() int64 { return h.Frames * h.frameBytes() }

func (h Header) frameBytes() int64 { return int64(h.Channels * h.sampleBytes) }

var (
	errTruncated = errors.New("is truncated: copy it again")
	order        = binary.LittleEndian
)

func corrupt(format string, args ...any) error {
	return fmt.Errorf("is corrupt (%s): write it again", fmt.Sprintf(format, args...))
}

// ReadHeader reads the header of a file of the given size. Its errors continue a sentence that begins with the file's name.
func ReadHeader(file io.ReaderAt, size int64) (Header, error) {
	var buffer [40]byte
	read := func(at, n int64) ([]byte, error) {
		if n > size-at {
			return nil, errTruncated
		}
		if got, err := file.ReadAt(buffer[:n], at); int64(got) < n {
			return nil, fmt.Errorf("cannot be read: %w", err)
		}
		return buffer[:n], nil
	}
	head, err := read(0, min(size, 24))
	if err == nil {
		err = checkMagic(string(head))
	}
	var h Header
	longSize := int64(-1)
	for at := int64(12); err == nil; {
		var chunk []byte
		if chunk, err = read(at, 8); err != nil {
			break
		}
		name, length := string(chunk[:4]), int64(order.Uint32(chunk[4:]))
		switch at += 8; name {
		case "fmt ":
			if chunk, err = read(at, min(length, int64(len(buffer)))); err == nil {
				err = h.setFormat(chunk)
			}
		case "ds64":
			if chunk, err = read(at, 16); err == nil {
				longSize = int64(order.Uint64(chunk[8:]) & math.MaxInt64)
			}
		case "data":
			if length == unknownSize && longSize >= 0 {
				length = longSize
			} else if isPlaceholder(length) && length > size-at {
				length = size - at
			} else if next, err := read(at, 8); length == 0 && at < size && (err != nil || !isChunk(next, size-at)) {
				return h, errors.New("was never finished by its writer (its header counts no samples): " + convert)
			}
			return h, h.setData(at, length, size)
		}
		at += length + length%2
	}
	return h, err
}

// isPlaceholder knows the sizes that ffmpeg, sox and arecord write into a pipe.
func isPlaceholder(length int64) bool {
	return length == unknownSize || length > 0x7fffe000 && length <= 0x80000000
}

func isChunk(head []byte, room int64) bool {
	for _, b := range head[:4] {
		if b < ' ' || b > '~' {
			return false
		}
	}
	return int64(order.Uint32(head[4:])) <= room-8
}

func checkMagic(head string) error {
	const lfs = "version https://git-lfs"
	switch {
	case head == "":
		return errors.New("is empty (0 bytes): write or copy it again")
	case len(head) < 12:
		return errTruncated
	case (head[:4] == "RIFF" || head[:4] == "RF64") && head[8:12] == "WAVE":
		return nil
	case len(head) >= len(lfs) && head[:len(lfs)] == lfs:
		return errors.New("is a Git LFS pointer, not the data: run `git lfs pull`")
	}
	for _, other := range [][2]string{{"fLaC", "FLAC"}, {"OggS", "Ogg"}, {"ID3", "MP3"}, {"\xff\xfb", "MP3"}, {"NIST_1A", "NIST SPHERE"}, {"RIFX", "big-endian WAV"}} {
		if head[:len(other[0])] == other[0] {
			return fmt.Errorf("is %s, not plain WAV: %s", other[1], convert)
		}
	}
	return errors.New("is not a WAV file: " + convert)
}

func (h *Header) setFormat(chunk []byte) error {
	if len(chunk) < 16 || order.Uint16(chunk) == extensible && len(chunk) < 40 {
		return corrupt("its format takes only %d bytes", len(chunk))
	}
	coding, bits, frameBytes := order.Uint16(chunk), int(order.Uint16(chunk[14:])), int(order.Uint16(chunk[12:]))
	if coding == extensible {
		coding = order.Uint16(chunk[24:])
	}
	h.Channels, h.Rate = int(order.Uint16(chunk[2:])), int(order.Uint32(chunk[4:])&math.MaxInt32)
	h.sampleBytes, h.isFloat = (bits+7)/8, coding == floatPCM
	switch {
	case coding != integerPCM && coding != floatPCM:
		return fmt.Errorf("is compressed (format 0x%04x), and only PCM and float samples are read: %s", coding, convert)
	case h.Channels == 0 || h.Rate == 0 || int64(frameBytes) != h.frameBytes():
		return corrupt("%d channels of %d bits at %d Hz in frames of %d bytes", h.Channels, bits, h.Rate, frameBytes)
	case h.isFloat && bits != 32 && bits != 64, !h.isFloat && (bits == 0 || bits > 32):
		return fmt.Errorf("has samples of %d bits: %s", bits, convert)
	}
	return nil
}

func (h *Header) setData(start, length, size int64) error {
	switch {
	case h.Channels == 0:
		return corrupt("its samples come before their format")
	case length > size-start:
		return fmt.Errorf("is truncated (it has %d of %d bytes of samples): copy it again", size-start, length)
	case length%h.frameBytes() != 0:
		return errors.New("is truncated inside its last sample: copy it again")
	}
	h.Start, h.Frames = start, length/h.frameBytes()
	return nil
}

// Decode fills dst from as many stored samples. Integers come to lie in [-1, 1).
func (h Header) Decode(dst []float32, stored []byte) {
	switch {
	case h.isFloat && h.sampleBytes == 4:
		for i := range dst {
			dst[i] = math.Float32frombits(order.Uint32(stored[4*i:]))
		}
	case h.isFloat:
		for i := range dst {
			dst[i] = float32(math.Float64frombits(order.Uint64(stored[8*i:])))
		}
	case h.sampleBytes == 1:
		for i := range dst {
			dst[i] = float32(int(stored[i])-128) / (1 << 7)
		}
	case h.sampleBytes == 2:
		for i := range dst {
			dst[i] = float32(int16(order.Uint16(stored[2*i:]))) / (1 << 15)
		}
	case h.sampleBytes == 3:
		for i := range dst {
			dst[i] = float32(int32(stored[3*i])|int32(stored[3*i+1])<<8|int32(int8(stored[3*i+2]))<<16) / (1 << 23)
		}
	default:
		for i := range dst {
			dst[i] = min(float32(int32(order.Uint32(stored[4*i:])))/(1<<31), 1-0x1p-24)
		}
	}
}
