package text

import (
	"bytes"
	"errors"
)

// dialect is how a table is written.
type dialect struct {
	lineRules
	delimiter byte
	quoted    bool
	// padded drops the spaces after each delimiter.
	padded bool
}

// record is one row's values. They point into the text, or into unquoted.
type record struct {
	cells     [][]byte
	unquoted  []byte
	hasQuotes bool
}

// unfinished is a fault that more text might cure.
type unfinished struct{ error }

func (u unfinished) Unwrap() error { return u.error }

func isUnfinished(err error) bool { return errors.As(err, new(unfinished)) }

// mostColumns bounds what a line of nothing but delimiters can cost.
const mostColumns = 1 << 20

// parse reads the record that starts at a position, and returns where the next starts.
func (d *dialect) parse(data []byte, start int, r *record) (next int, err error) {
	line, next, err := d.line(data, start)
	if err != nil {
		return 0, err
	}
	r.cells, r.unquoted, r.hasQuotes = r.cells[:0], r.unquoted[:0], false
	for at, end := start, start+len(line); len(r.cells) < mostColumns; at++ {
		for d.padded && at > start && at < end && data[at] == ' ' {
			at++
		}
		var value []byte
		if d.quoted && at < end && data[at] == '"' {
			if value, at, err = d.unquote(data, start, at, r); err != nil {
				return 0, err
			}
			if at > end {
				if line, next, err = d.line(data, at); err != nil {
					return 0, err
				}
				end = at + len(line)
			}
			if at = end - len(bytes.TrimLeft(data[at:end], " ")); at < end && data[at] != d.delimiter {
				return 0, faultf(at, "text follows a closing quote: double the quotes inside a value, or set `layout: tsv` if quotes are plain text")
			}
		} else if size := bytes.IndexByte(data[at:end], d.delimiter); size >= 0 {
			value, at = data[at:at+size], at+size
		} else {
			value, at = data[at:end], end
		}
		if r.cells = append(r.cells, value); at == end {
			return next, nil
		}
	}
	return 0, faultf(start, "the row has more than %d values: keep arrays in JSON Lines, Arrow or HDF5", mostColumns)
}

// unquote reads the quoted value at a position in the record from start, and returns where it ends.
func (d *dialect) unquote(data []byte, start, open int, r *record) (value []byte, end int, err error) {
	r.hasQuotes = true
	window := data[:min(int64(len(data)), int64(start)+int64(d.limit))]
	for end = open + 1; ; end++ {
		size := bytes.IndexByte(window[min(end, len(window)):], '"')
		if size < 0 && len(window) < len(data) {
			return nil, 0, d.tooLong(open)
		} else if size < 0 {
			return nil, 0, unfinished{faultf(open, "a quote is never closed: the file is truncated, or quotes are plain text (then set `layout: tsv`)")}
		}
		if end += size + 1; end == len(data) || data[end] != '"' {
			break
		}
	}
	value = data[open+1 : end-1]
	if bytes.IndexByte(value, '"') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return value, end, nil
	}
	first := len(r.unquoted)
	for i := 0; i < len(value); i++ {
		b := value[i]
		if b == '"' || b == '\r' && i+1 < len(value) && value[i+1] == '\n' {
			i++
			b = value[i]
		} else if b == d.newline {
			b = '\n'
		}
		r.unquoted = append(r.unquoted, b)
	}
	return r.unquoted[first:], end, nil
}

func isBlank(value []byte) bool { return len(bytes.TrimSpace(value)) == 0 }

// filled counts the values that are not blank.
func (r *record) filled() (n int) {
	for _, value := range r.cells {
		if !isBlank(value) {
			n++
		}
	}
	return n
}

// isBlank is false for a lone "", which is how a table of one column says an empty value.
func (r *record) isBlank() bool {
	for _, value := range r.cells {
		if !isBlank(value) {
			return false
		}
	}
	return !r.hasQuotes || len(r.cells) > 1
}
