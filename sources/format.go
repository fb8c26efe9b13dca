package sources

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
)

// Format is a family of files that can be opened as a source.
type Format struct {
	Name string
	// Version, if not nil, describes what reads the format, such as a library and its version.
	Version func() string
	// Match reports whether a file that begins with head (up to 4 KiB, never empty) is of this
	// format. It may read more of the file at path, which is empty for a stream.
	Match func(path string, head []byte) bool
	// Fallback marks a format without a signature. It is tried after all others.
	Fallback bool
	// Open opens one file; its errors name the file. Defaults are already filled into options.
	// Where the file holds no tags, they count from Options.FirstRow.
	Open func(ctx context.Context, path string, options Options) (pipe.Source, error)
	// Scan, if not nil, reads the format without an index. Each call
	// of start gives the bytes from their beginning, and its reads fail once ctx has ended.
	Scan func(ctx context.Context, name string, start func(ctx context.Context) io.Reader, options Options) (pipe.Scanner, error)
}

var registry struct {
	sync.Mutex
	formats []Format
	writers []Writer
}

// Register makes a format known to Open. A format's package calls it when it is imported.
func Register(format Format) {
	registry.Lock()
	defer registry.Unlock()
	registry.formats = append(registry.formats, format)
}

// Formats returns the registered formats, by name.
func Formats() []Format {
	registry.Lock()
	defer registry.Unlock()
	return slices.SortedFunc(slices.Values(registry.formats), func(a, b Format) int { return strings.Compare(a.Name, b.Name) })
}

const module = "github.com/gopipe/gopipe"

// signatures lets a refusal say what a file is, when no linked format takes it.
var signatures = []struct{ magic, kind, pkg, fix string }{
	{magic: "\x89HDF\r\n\x1a\n", kind: "an HDF5 file", pkg: "hdf"},
	{magic: "ARROW1\x00\x00", kind: "an Arrow file", pkg: "sources/arrow"},
	{magic: "\xff\xff\xff\xff", kind: "an Arrow stream", pkg: "sources/arrow"},
	{magic: "PAR1\x15", kind: "a Parquet file", pkg: "sources/parquet"},
	{magic: "FEA1\x00", kind: "a Feather file of version 1", fix: "save it again with pyarrow.feather.write_feather"},
	{magic: "PARE\x00", kind: "an encrypted Parquet file", fix: "save it without encryption"},
	{magic: "PK\x03\x04", kind: "a ZIP archive (such as .xlsx, .npz or .pt)", fix: "unpack it, or export its table as CSV or Parquet"},
	{magic: "\xd0\xcf\x11\xe0", kind: "an old Office document", fix: "export its table as CSV"},
	{magic: "\x93NUMPY", kind: "a NumPy array", fix: "save it as HDF5 or Arrow"},
	{magic: "\xfd7zXZ\x00", kind: "compressed with xz", fix: "unpack it, or compress it with gzip or zstd"},
	{magic: "BZh91AY&SY", kind: "compressed with bzip2", fix: "unpack it, or compress it with gzip or zstd"},
	{magic: "SQLite format 3\x00", kind: "an SQLite database", fix: "export the table as CSV or Parquet"},
}

// recognise finds the format of the file called path, which can be read again at readable if that is not empty.
func recognise(path, readable string, head []byte, options Options) (Format, error) {
	if bytes.HasPrefix(head, []byte("version https://git-lfs.github.com/spec/")) {
		return Format{}, fmt.Errorf("%s is a Git LFS pointer, not the data: run `git lfs pull`", path)
	}
	formats := Formats()
	if options.Format != "" {
		return formatNamed(path, options.Format, formats)
	}
	for _, format := range formats {
		if !format.Fallback && format.Match(readable, head) {
			return format, nil
		}
	}
	for _, s := range signatures {
		switch {
		case !bytes.HasPrefix(head, []byte(s.magic)):
		case s.pkg != "":
			return Format{}, notLinked(path, s.kind, s.pkg)
		default:
			return Format{}, fmt.Errorf("%s is %s, which is not a source: %s", path, s.kind, s.fix)
		}
	}
	if bytes.HasPrefix(head, []byte("RIFF")) && bytes.Contains(head[:min(len(head), 12)], []byte("WAVE")) {
		return Format{}, fmt.Errorf("%s is a WAV file: list such files in a table, and name the column with `audio`", path)
	}
	for _, format := range formats {
		if format.Fallback && format.Match(readable, head) {
			return format, nil
		}
	}
	return Format{}, unrecognised(path, head, formats)
}

func formatNamed(path, name string, formats []Format) (Format, error) {
	i := slices.IndexFunc(formats, func(f Format) bool { return f.Name == name })
	if i < 0 {
		return Format{}, fmt.Errorf("%s: unknown format %q: %s", path, name, suggest.Fix(name, formatNames(formats)))
	}
	return formats[i], nil
}

func formatNames(formats []Format) []string {
	names := make([]string, len(formats))
	for i, format := range formats {
		names[i] = format.Name
	}
	return names
}

func notLinked(path, kind, pkg string) error {
	return fmt.Errorf("%s is %s, and that format is not linked into this program: import _ %q", path, kind, module+"/"+pkg)
}

func unrecognised(path string, head []byte, formats []Format) error {
	for _, s := range signatures {
		if s.pkg != "" && strings.HasPrefix(s.magic, string(head)) {
			return fmt.Errorf("%s is truncated after %d bytes: copy it again", path, len(head))
		}
	}
	if bytes.IndexByte(head, 0) < 0 && !slices.ContainsFunc(formats, func(f Format) bool { return f.Fallback }) {
		return notLinked(path, "probably text", "sources/text")
	}
	return fmt.Errorf("%s is corrupt or in an unknown format (it begins with %q): give a file in one of these formats: %s",
		path, head[:min(len(head), 8)], strings.Join(formatNames(formats), ", "))
}
