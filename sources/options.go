package sources

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Options adjusts how files are read. The zero value gives the defaults.
type Options struct {
	// Tag names the column that holds the tags; it is then no longer a field.
	Tag string `yaml:"tag"`
	// Columns names the fields to read, where not all are wanted or readable.
	// A struct's name stands for all its members.
	Columns []string `yaml:"columns"`
	// Format names the format, where the content should not decide.
	Format string `yaml:"format"`
	// Layout names the arrangement of a file where its content does not tell, such as "sequences".
	Layout string `yaml:"layout"`
	// Audio names a column of WAV files: their paths, relative to the file that lists them, or their
	// bytes. The field of that name then holds the samples.
	Audio string `yaml:"audio"`
	// Stream reads one file from start to end without an index, as standard input ("-") and pipes always are.
	Stream bool `yaml:"stream"`

	// Header names the columns of a text table that has no header line, or the field of a file of lines.
	Header []string `yaml:"header"`
	// Delimiter is the one character between the values of a text table.
	Delimiter string `yaml:"delimiter"`
	// Encoding names the encoding of text that is not UTF-8 and has no byte order mark.
	Encoding string `yaml:"encoding"`
	// SkipLines, if set, is the number of lines above a text table's header.
	SkipLines *int `yaml:"skip_lines"`

	// Memory bounds the decoded blocks that are kept: 256 MB by default.
	// All sources of a process that ask for the same amount share it.
	Memory Bytes  `yaml:"memory"`
	Limits Limits `yaml:"limits"`

	// Log takes warnings, such as of a title that was passed over. Nil means slog.Default.
	Log *slog.Logger `yaml:"-" json:"-"`
	// FirstRow is the number of examples in the files before this one.
	FirstRow int64 `yaml:"-"`
}

// Limits are sizes past which a file is refused before anything is allocated for it.
type Limits struct {
	// Line bounds one line or record of text: 64 MB by default.
	Line Bytes `yaml:"line"`
	// Nesting bounds the depth of lists and structs: 32 by default.
	Nesting int `yaml:"nesting"`
	// Sequence bounds one field of one example: 1 GB by default.
	Sequence Bytes `yaml:"sequence"`
	// Chunk bounds what must be decoded at once, such as an HDF5 chunk or a compressed record batch: 4 GB by default.
	Chunk Bytes `yaml:"chunk"`
}

var defaults = Options{
	Memory: 256 << 20,
	Limits: Limits{Line: 64 << 20, Nesting: 32, Sequence: 1 << 30, Chunk: 4 << 30},
}

// WithDefaults returns the options with the default in place of every unset size, and of a nil Log.
func (o Options) WithDefaults() Options {
	o.Log = cmp.Or(o.Log, slog.Default())
	return o.inherit(defaults)
}

// inherit fills what o leaves unset from outer.
func (o Options) inherit(outer Options) Options {
	o.Tag = cmp.Or(o.Tag, outer.Tag)
	o.Audio = cmp.Or(o.Audio, outer.Audio)
	o.Format = cmp.Or(o.Format, outer.Format)
	o.Layout = cmp.Or(o.Layout, outer.Layout)
	o.Delimiter = cmp.Or(o.Delimiter, outer.Delimiter)
	o.Encoding = cmp.Or(o.Encoding, outer.Encoding)
	o.SkipLines = cmp.Or(o.SkipLines, outer.SkipLines)
	o.Stream = o.Stream || outer.Stream
	o.Log = cmp.Or(o.Log, outer.Log)
	o.Memory = cmp.Or(o.Memory, outer.Memory)
	o.Limits.Line = cmp.Or(o.Limits.Line, outer.Limits.Line)
	o.Limits.Nesting = cmp.Or(o.Limits.Nesting, outer.Limits.Nesting)
	o.Limits.Sequence = cmp.Or(o.Limits.Sequence, outer.Limits.Sequence)
	o.Limits.Chunk = cmp.Or(o.Limits.Chunk, outer.Limits.Chunk)
	if o.Header == nil {
		o.Header = outer.Header
	}
	return o
}

func (o Options) validate() error {
	if min(o.Memory, o.Limits.Line, o.Limits.Sequence, o.Limits.Chunk, Bytes(o.Limits.Nesting)) < 0 {
		return errors.New("memory and limits cannot be negative: leave one out for its default")
	}
	if o.Memory > 0 && o.Memory < 4096 {
		return fmt.Errorf("memory is only %d bytes: add a unit, as in %dMB", o.Memory, o.Memory)
	}
	if o.SkipLines != nil && *o.SkipLines < 0 {
		return errors.New("skip_lines cannot be negative: give the number of lines above the header")
	}
	return nil
}

// Bytes is a size. As text it is a number with an optional unit, such as "1.5GB"; a KB is 1,024 bytes.
type Bytes int64

var units = []string{"B", "KB", "MB", "GB", "TB"}

// String returns the size in the largest unit that it fills.
func (b Bytes) String() string {
	size, unit := float64(b), 0
	for size >= 1024 && unit < len(units)-1 {
		size /= 1024
		unit++
	}
	return strconv.FormatFloat(math.Round(size*10)/10, 'f', -1, 64) + " " + units[unit]
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	number := strings.TrimRightFunc(string(text), unicode.IsLetter)
	unit := strings.ToUpper(string(text[len(number):]))
	size, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	for i, name := range units {
		prefix := strings.TrimSuffix(name, "B")
		if unit != name && unit != prefix && (i == 0 || unit != prefix+"IB") {
			continue
		}
		if size = math.Ldexp(size, 10*i); err == nil && size >= 0 && size < 1<<62 {
			*b = Bytes(size)
			return nil
		}
	}
	return fmt.Errorf("%q is not a size: write it like 512MB or 2GB", text)
}
