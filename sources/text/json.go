package text

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	"github.com/gopipe/gopipe/sources/internal/cell"
)

// jsonReader reads objects: one a line, spread over lines, or as the items of one list.
// Each field gets the one type that fits all records, and a missing key is a null.
type jsonReader struct {
	lineRules
	limits sources.Limits
	root   shape
	tape   tape
	// listed says that a list holds the records, and inList that it is still open.
	listed, inList bool
}

func newJSONReader(data []byte, start int, rules lineRules, options sources.Options) (reader, int, error) {
	r := &jsonReader{lineRules: rules, limits: options.Limits}
	if at := skipSpace(data, start); jsonStart.Match(data[at:min(len(data), at+sniffBytes)]) && data[at] == '[' {
		r.listed, r.inList, start = true, true, at+1
	}
	return r, start, nil
}

func (r *jsonReader) next(data []byte, at int) (start, next int, err error) {
	switch start = skipSpace(data, at); {
	case start == len(data):
		return none, start, nil
	case bytes.HasPrefix(data[start:], []byte(byteOrderMark)):
		return none, start + len(byteOrderMark), nil
	case r.inList && (data[start] == ',' || data[start] == ']'):
		r.inList = data[start] == ','
		return none, start + 1, nil
	}
	if next, err = r.parse(&r.tape, data, start); err != nil {
		return none, 0, err
	}
	if kind := r.tape.tokens[0].kind; kind != jsonObject {
		return none, 0, faultf(start, `the record is %v, which names no fields: write an object, such as {"text": ...}`, kind)
	}
	if r.root.learn(&r.tape, 0, start); r.root.problem != "" {
		return none, 0, faultf(start, "the record %s", r.root.problem)
	}
	return start, next, nil
}

func (r *jsonReader) parse(t *tape, data []byte, start int) (end int, err error) {
	window := data[:min(int64(len(data)), int64(start)+int64(r.limit))]
	end, err = t.parse(window, start, r.limits.Nesting)
	if err != nil && len(window) < len(data) && end+len("-Infinity") >= len(window) {
		return 0, r.tooLong(start)
	}
	return end, err
}

// finish reports a list of records that was never closed.
func (r *jsonReader) finish(end int) error {
	if r.inList {
		return faultf(end, "the file is truncated inside its list of records: copy or write it again")
	}
	return nil
}

// isDocument reports a .json file that only wraps the data, as pandas and many APIs write it.
func (r *jsonReader) isDocument(name string) bool {
	wraps := slices.ContainsFunc(r.root.keys, func(key string) bool {
		member := r.root.members[key]
		return member.kind == jsonObject || member.kind == jsonList && member.item.kind >= jsonList
	})
	return wraps && r.root.objects == 1 && !r.listed && extensionOf(name) == ".json"
}

func (r *jsonReader) columns() []column {
	if r.root.kind == jsonNull {
		return nil
	}
	return r.root.columns(column{})
}

type jsonScratch struct {
	tape   tape
	values cell.Values
	packed []byte
	rows   [][]byte
	cells  []cell.Cell
}

var jsonScratches = sync.Pool{New: func() any { return new(jsonScratch) }}

func (r *jsonReader) fill(data []byte, starts []int, columns []column, dst []*pipe.Column) error {
	s := jsonScratches.Get().(*jsonScratch)
	defer jsonScratches.Put(s)
	s.packed, s.rows = s.packed[:0], s.rows[:0]
	for _, start := range starts {
		if _, err := r.parse(&s.tape, data, start); err != nil {
			return err
		}
		first := len(s.packed)
		for i := range columns {
			if err := s.pack(&columns[i], r.limits.Sequence); err != nil {
				return faultf(start, "%q %v", columns[i].Name, err)
			}
		}
		s.rows = append(s.rows, s.packed[first:])
	}
	for _, c := range dst {
		s.cells = s.cells[:0]
		for i := range s.rows {
			var next cell.Cell
			next, s.rows[i] = cell.Next(s.rows[i])
			s.cells = append(s.cells, next)
		}
		cell.Fill(c, s.cells)
	}
	return nil
}

var errChanged = errors.New("has changed since the file was opened: run again")

// pack appends the cell of one column of the record on the tape.
func (s *jsonScratch) pack(c *column, limit sources.Bytes) (err error) {
	s.values.Reset()
	steps := 1
	switch i, path := s.tape.follow(0, c.path); {
	case i == none:
		steps = s.values.SetMissing(&c.Field)
	case !c.Sequence:
		err = s.add(c, i, path, nil)
	case s.tape.tokens[i].kind != jsonList:
		return errChanged
	default:
		steps = s.tape.tokens[i].start
		if float64(steps)*float64(c.StepSize()*max(c.Type.Size(), 1)) > float64(limit) {
			return fmt.Errorf("has %d steps, above the limit of %v: raise limits.sequence", steps, limit)
		}
		err = s.addItems(c, i, path[1:], c.Shape)
	}
	s.packed = s.values.Append(s.packed, steps)
	return err
}

// follow takes the path's steps from token i up to the next list. It returns none for a null or a missing key.
func (t *tape) follow(i int, path []step) (int, []step) {
	for ; len(path) > 0 && !path[0].list && t.tokens[i].kind == jsonObject; path = path[1:] {
		end := t.tokens[i].end
		for i++; i < end && string(t.bytes(i)) != path[0].key; {
			i = t.after(i + 1)
		}
		if i++; i > end {
			return none, nil
		}
	}
	if t.tokens[i].kind == jsonNull {
		return none, nil
	}
	return i, path
}

func (s *jsonScratch) addItems(c *column, list int, path []step, axes []int) error {
	for i := list + 1; i < s.tape.tokens[list].end; i = s.tape.after(i) {
		if item, rest := s.tape.follow(i, path); item == none {
			s.values.AddNulls(c.Type, (&pipe.Field{Shape: axes}).StepSize())
		} else if err := s.add(c, item, rest, axes); err != nil {
			return err
		}
	}
	return nil
}

func (s *jsonScratch) add(c *column, i int, path []step, axes []int) (err error) {
	k := s.tape.tokens[i]
	if len(axes) > 0 && k.kind == jsonList && k.start == axes[0] && path[0].list {
		return s.addItems(c, i, path[1:], axes[1:])
	} else if len(path) > 0 || k.kind >= jsonList {
		return errChanged
	}
	text, out := s.tape.bytes(i), &s.values
	var bits uint64
	switch c.Type {
	case pipe.String:
		out.AddString(text)
		return nil
	case pipe.Bool:
		if out.AddZeros(pipe.Bool, 1); string(text) == "true" {
			out.Data[len(out.Data)-1] = 1
		}
		return nil
	case pipe.Int64:
		var value int64
		value, err = strconv.ParseInt(string(text), 10, 64)
		bits = uint64(value)
	case pipe.Uint64:
		bits, err = strconv.ParseUint(string(text), 10, 64)
	default:
		var value float64
		value, err = strconv.ParseFloat(string(text), 64)
		if bits = math.Float64bits(value); err == nil && k.kind == jsonInteger && isRounded(text, value) {
			return fmt.Errorf("holds %.40s among fractions, and float64 would round it: write it as a string, or with .0", string(text))
		}
	}
	if err != nil {
		return fmt.Errorf("holds %.40s, which is outside the range of %v: correct the record", string(text), c.Type)
	}
	out.Data, out.Count = binary.NativeEndian.AppendUint64(out.Data, bits), out.Count+1
	return nil
}

// isRounded reports whether a whole number is neither value exactly, nor the shortest spelling of it, which JavaScript and Go write.
func isRounded(digits []byte, value float64) bool {
	return math.Abs(value) >= 1<<53 && string(digits) != strconv.FormatFloat(value, 'f', 0, 64) && string(digits) != strconv.FormatFloat(value, 'f', -1, 64)
}
