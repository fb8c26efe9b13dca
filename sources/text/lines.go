package text

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

// fault is an error at a position in the text.
type fault struct {
	at      int
	message string
}

func (f *fault) Error() string { return f.message }

func faultf(at int, format string, args ...any) error {
	return &fault{at, fmt.Sprintf(format, args...)}
}

// lineRules says what a line is.
type lineRules struct {
	// newline is LF, or CR in a file without any LF.
	newline byte
	limit   sources.Bytes
}

func lineRulesOf(data []byte, limit sources.Bytes) lineRules {
	if bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data, '\r') >= 0 {
		return lineRules{'\r', limit}
	}
	return lineRules{'\n', limit}
}

// line returns the line that starts at a position, without its ending, and where the next starts.
func (r lineRules) line(data []byte, at int) (line []byte, next int, err error) {
	line = data[at:]
	if end := bytes.IndexByte(line[:min(int64(len(line)), int64(r.limit)+2)], r.newline); end >= 0 {
		line, next = line[:end], at+end+1
	} else {
		next = len(data)
	}
	for len(line) > 0 && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	if int64(len(line)) > int64(r.limit) {
		return nil, 0, r.tooLong(at)
	}
	return line, next, nil
}

func (r lineRules) tooLong(at int) error {
	return faultf(at, "the line or record is longer than %v: raise limits.line, unless a quote or bracket is left open", r.limit)
}

func (r lineRules) count(data []byte) int { return bytes.Count(data, []byte{r.newline}) }

// place gives a fault its file and line; so many lines precede data.
func (r lineRules) place(err error, name string, data []byte, before int) error {
	if f, ok := errors.AsType[*fault](err); ok {
		return fmt.Errorf("%s:%d: %s", name, before+r.count(data[:min(f.at, len(data))])+1, f.message)
	}
	return err
}

// lineReader takes every line as an example, blank ones too.
type lineReader struct {
	lineRules
	field string
}

func (r *lineReader) next(data []byte, at int) (start, next int, err error) {
	_, next, err = r.line(data, at)
	return at, next, err
}

func (r *lineReader) columns() []column {
	return []column{{Field: pipe.Field{Name: r.field, Type: pipe.String}}}
}

func (r *lineReader) fill(data []byte, starts []int, _ []column, dst []*pipe.Column) error {
	for _, c := range dst {
		c.Layout()
		for _, start := range starts {
			line, _, err := r.line(data, start)
			if err != nil {
				return err
			}
			c.Text.Append(line)
		}
	}
	return nil
}
