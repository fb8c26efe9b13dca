package text

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

// headerNames turns a header into field names: trimmed and in lower case, unless the options spell
// a name otherwise or only case tells two names apart.
func headerNames(cells [][]byte, options sources.Options) ([]string, error) {
	names := make([]string, len(cells))
	folded := map[string]int{}
	for i, cell := range cells {
		names[i] = string(bytes.TrimSpace(cell))
		folded[strings.ToLower(names[i])]++
	}
	if !slices.ContainsFunc(names, isName) {
		return nil, errors.New("the first row holds only numbers, so the header seems to be missing: name the columns with `header`")
	}
	spelled := append([]string{options.Tag, options.Audio}, options.Columns...)
	seen := map[string]bool{}
	for i, name := range names {
		if name == "" {
			continue
		} else if seen[name] {
			return nil, fmt.Errorf("two columns are called %q: rename one, or name all columns with `header` and skip this line with `skip_lines`", name)
		}
		seen[name] = true
		if lower := strings.ToLower(name); folded[lower] == 1 {
			names[i] = lower
			if j := slices.IndexFunc(spelled, func(s string) bool { return strings.ToLower(s) == lower }); j >= 0 {
				names[i] = spelled[j]
			}
		}
	}
	return names, nil
}

func isName(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return text != "" && (err != nil || !strings.ContainsAny(text, "0123456789"))
}

// tableReader reads TSV and CSV. All values are text.
type tableReader struct {
	dialect
	names     []string
	hasHeader bool
	// used marks the columns that have a name or have had a value. Spreadsheets add others at the edge.
	used []bool
	// least is the number of values that a row must have.
	least   int
	current record
}

func newTableReader(d dialect, names []string, hasHeader bool) *tableReader {
	r := &tableReader{dialect: d, names: names, hasHeader: hasHeader, used: make([]bool, len(names))}
	for i, name := range names {
		if r.used[i] = name != ""; r.used[i] {
			r.least = i + 1
		}
	}
	return r
}

func (r *tableReader) next(data []byte, at int) (start, next int, err error) {
	row := &r.current
	if next, err = r.parse(data, at, row); err != nil || row.isBlank() {
		return none, next, err
	}
	if len(row.cells) < r.least || len(row.cells) > len(r.names) && !(&record{cells: row.cells[len(r.names):]}).isBlank() {
		return none, 0, r.ragged(at, len(row.cells))
	}
	for i, used := range r.used {
		if !used && i < len(row.cells) && !isBlank(row.cells[i]) {
			r.used[i] = true
		}
	}
	if r.hasHeader && r.least > 1 && r.repeatsHeader(row) {
		return none, 0, faultf(at, "the header comes again, as where files were joined: remove it, or if it is an example, name the columns with `header` and set `skip_lines`")
	}
	return at, next, nil
}

func (r *tableReader) ragged(at, values int) error {
	fix := "add what is missing, or remove the row (a total or a note is no example)"
	if values > len(r.names) {
		fix = "quote a value that holds the delimiter, or set `delimiter`, or `skip_lines` if the first line is a title"
	}
	if !r.quoted {
		fix = "correct the row, set `skip_lines` if the first line is a title, or `layout: csv` if tabs and line breaks in values are quoted"
	}
	return faultf(at, "the header has %d values between %q (%.60s), but this row has %d: %s", len(r.names), r.delimiter, strings.Join(r.names, ", "), values, fix)
}

func (r *tableReader) repeatsHeader(row *record) bool {
	for i, name := range r.names[:r.least] {
		if !bytes.EqualFold(bytes.TrimSpace(bytes.TrimPrefix(row.cells[i], []byte(byteOrderMark))), []byte(name)) {
			return false
		}
	}
	return true
}

func (r *tableReader) columns() []column {
	var columns []column
	for i, name := range r.names {
		if name == "" {
			name = fmt.Sprintf("column%d", i+1)
		}
		if r.used[i] {
			columns = append(columns, column{Field: pipe.Field{Name: name, Type: pipe.String}, index: i})
		}
	}
	return columns
}

var records = sync.Pool{New: func() any { return new(record) }}

func (r *tableReader) fill(data []byte, starts []int, columns []column, dst []*pipe.Column) error {
	row := records.Get().(*record)
	defer records.Put(row)
	for _, c := range dst {
		c.Layout()
	}
	for _, start := range starts {
		if _, err := r.parse(data, start, row); err != nil {
			return err
		}
		if len(row.cells) < r.least {
			return faultf(start, "the file has changed since it was opened: run again")
		}
		for i, c := range dst {
			if index := columns[i].index; index < len(row.cells) {
				c.Text.Append(row.cells[index])
			} else {
				c.Text.Append(nil)
			}
		}
	}
	return nil
}
