package wav

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func pack(parts ...any) string {
	var data []byte
	for _, part := range parts {
		if text, ok := part.(string); ok {
			part = []byte(text)
		}
		data, _ = binary.Append(data, binary.LittleEndian, part)
	}
	return string(data)
}

func chunk(name, content string) string {
	return pack(name, uint32(len(content)), content) + strings.Repeat("\x00", len(content)%2)
}

func format(coding, bits uint16, more ...any) string {
	return chunk("fmt ", pack(coding, uint16(1), uint32(8000), uint32(bits)*1000, bits/8, bits)+pack(more...))
}

const riff = "RIFF\x00\x00\x00\x00WAVE"

func decode(file string) ([]float32, error) {
	h, err := ReadHeader(strings.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	samples := make([]float32, h.Frames*int64(h.Channels))
	h.Decode(samples, []byte(file[h.Start:h.Start+h.Bytes()]))
	return samples, nil
}

var shorts = pack([]int16{-32768, 16384})

var valid = map[string]string{
	"8 bits":     riff + format(1, 8) + chunk("data", "\x00\xc0"),
	"16 bits":    riff + chunk("JUNK", "odd") + format(1, 16) + chunk("data", shorts) + chunk("LIST", "tail"),
	"24 bits":    riff + format(1, 24) + chunk("data", "\x00\x00\x80\x00\x00\x40"),
	"32 bits":    riff + format(1, 32) + chunk("data", pack([]int32{-1 << 31, 1 << 30})),
	"float":      riff + format(3, 32, uint16(0)) + chunk("fact", "1234") + chunk("data", pack([]float32{-1, 0.5})),
	"double":     riff + format(3, 64) + chunk("data", pack([]float64{-1, 0.5})),
	"extensible": riff + format(0xfffe, 32, uint16(22), uint16(32), uint32(4), uint16(3), make([]byte, 14)) + chunk("data", pack([]float32{-1, 0.5})),
	"piped":      riff + format(1, 16) + "data\xff\xff\xff\xff" + shorts,
	"RF64":       "RF64\xff\xff\xff\xffWAVE" + chunk("ds64", pack([]uint64{0, 4, 2}, uint32(0))) + format(1, 16) + "data\xff\xff\xff\xff" + shorts + chunk("LIST", "tail"),
}

func TestEveryCodingGivesTheSameSamples(t *testing.T) {
	for name, file := range valid {
		if got, err := decode(file); err != nil || !slices.Equal(got, []float32{-1, 0.5}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	cases := map[string]string{
		"":                           "is empty",
		"fLaC\x00\x00\x00\x22123456": "is FLAC",
		"version https://git-lfs.github.com/spec/v1":               "Git LFS pointer",
		riff + format(7, 8) + chunk("data", "ab"):                  "is compressed (format 0x0007)",
		riff + format(1, 16) + chunk("data", "") + shorts:          "was never finished",
		riff + chunk("data", shorts):                               "is corrupt",
		riff + format(1, 16) + chunk("data", "abc"):                "is truncated inside its last sample",
		riff + format(1, 16) + chunk("data", "") + shorts + shorts: "was never finished",
	}
	for size := 1; size < len(valid["float"]); size++ {
		cases[valid["float"][:size]] = "is truncated"
	}
	for file, want := range cases {
		if _, err := decode(file); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func FuzzWAV(f *testing.F) {
	for _, file := range valid {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if samples, _ := decode(file); len(samples) > len(file) {
			t.Fatalf("%d samples from %d bytes", len(samples), len(file))
		}
	})
}
