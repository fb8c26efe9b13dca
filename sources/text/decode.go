package text

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/gopipe/gopipe/sources"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	sniffBytes    = 4096
)

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte("\x1f\x8b")) }

func isZstd(head []byte) bool {
	skippable := len(head) >= 4 && binary.LittleEndian.Uint32(head)&^0xf == 0x184d2a50
	return skippable || bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd"))
}

// decoder gives a file's text as UTF-8. Its errors name the file.
type decoder struct {
	name   string
	reader io.Reader
	// plain says that the file's own bytes are the text.
	plain bool
	// lossy names an encoding that shows bytes it does not know as U+FFFD.
	lossy string
	zstd  *zstd.Decoder
	raw   watchedReader
}

// watchedReader keeps a failure to read apart from a failure to decode.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func newDecoder(name string, raw io.Reader, options sources.Options) (*decoder, error) {
	d := &decoder{name: name, raw: watchedReader{Reader: raw}}
	if err := d.start(options); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *decoder) start(options sources.Options) (err error) {
	buffered := bufio.NewReaderSize(&d.raw, 1<<16)
	head, _ := buffered.Peek(4) // a failure comes again with the next read
	switch {
	case isGzip(head):
		d.reader, err = gzip.NewReader(buffered)
	case isZstd(head):
		d.zstd, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(max(options.Limits.Chunk, zstd.MinWindowSize))))
		d.reader = d.zstd
	default:
		d.reader, d.plain = buffered, true
	}
	if err != nil {
		return d.explain(err)
	}
	buffered = bufio.NewReaderSize(d.reader, sniffBytes)
	if head, err = buffered.Peek(sniffBytes); err != nil && !errors.Is(err, io.EOF) {
		return d.explain(err)
	}
	d.reader = buffered
	return d.transcode(head, options.Encoding)
}

func (d *decoder) transcode(head []byte, named string) error {
	name := unicodeForm(head)
	if name == "" && named != "" && !bytes.HasPrefix(head, []byte(byteOrderMark)) {
		known, err := htmlindex.Get(strings.NewReplacer("latin-1", "latin1", "utf-8-sig", "utf-8").Replace(strings.ToLower(named)))
		if err != nil {
			return fmt.Errorf("%s: unknown encoding %q: use a name such as utf-8, windows-1252, shift_jis or gbk", d.name, named)
		}
		name, _ = htmlindex.Name(known) // it came from the same index
	}
	var from encoding.Encoding
	switch name {
	case "", "utf-8":
		return nil
	case "utf-16le":
		from, d.reader = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), &utf16Checker{Reader: d.reader, high: 1}
	case "utf-16be":
		from, d.reader = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), &utf16Checker{Reader: d.reader}
	case "utf-32le":
		from, d.lossy = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), name
	case "utf-32be":
		from, d.lossy = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), name
	default:
		from, _ = htmlindex.Get(name)
		d.lossy = name
	}
	d.reader, d.plain = from.NewDecoder().Reader(d.reader), false
	return nil
}

// unicodeForm recognises UTF-16 and UTF-32 by their mark, and UTF-16 also by zeros in every other byte.
func unicodeForm(head []byte) string {
	for _, form := range [][2]string{{"\xff\xfe\x00\x00", "utf-32le"}, {"\x00\x00\xfe\xff", "utf-32be"}, {"\xff\xfe", "utf-16le"}, {"\xfe\xff", "utf-16be"}} {
		if bytes.HasPrefix(head, []byte(form[0])) {
			return form[1]
		}
	}
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch enough := len(head)/4 + 1; {
	case zeros[1] >= enough && zeros[0] == 0:
		return "utf-16le"
	case zeros[0] >= enough && zeros[1] == 0:
		return "utf-16be"
	}
	return ""
}

func (d *decoder) Read(p []byte) (int, error) {
	n, err := d.reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.explain(err)
	}
	return n, err
}

func (d *decoder) explain(err error) error {
	switch {
	case d.raw.err != nil:
		return d.raw.err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return fmt.Errorf("%s is truncated: copy or write it again", d.name)
	case errors.Is(err, zstd.ErrWindowSizeExceeded):
		return fmt.Errorf("%s needs a zstd window above the limit: raise limits.chunk, unless the file is corrupt", d.name)
	}
	return fmt.Errorf("%s is corrupt (%w): copy or write it again", d.name, err)
}

func (d *decoder) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
}

// check finds the first byte of data that is not text.
func (d *decoder) check(data []byte) error {
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return faultf(at, "a zero byte: the file is corrupt or not text (unpack an archive first; name an unusual encoding with `encoding`)")
	}
	if d.lossy != "" {
		if at := bytes.Index(data, []byte(string(utf8.RuneError))); at >= 0 {
			return faultf(at, "bytes that are not %s: name the right `encoding`", d.lossy)
		}
	}
	if utf8.Valid(data) {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			return faultf(at, "the byte 0x%02X is not UTF-8: save the file as UTF-8, or name its `encoding`, such as windows-1252", data[at])
		}
		at += size
	}
}

// utf16Checker fails on the damage that x/text's decoder would replace without a word.
type utf16Checker struct {
	io.Reader
	// high is the place of a unit's high byte.
	high, count int
	inPair      bool
}

func (c *utf16Checker) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for _, b := range p[:n] {
		if c.count++; (c.count-1)%2 != c.high {
			continue
		}
		surrogate := utf16.IsSurrogate(rune(b) << 8)
		if second := surrogate && b >= 0xdc; second != c.inPair {
			return 0, fmt.Errorf("half a UTF-16 pair near byte %d", c.count)
		}
		c.inPair = surrogate && !c.inPair
	}
	if errors.Is(err, io.EOF) && (c.inPair || c.count%2 == 1) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
