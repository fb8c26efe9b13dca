package text

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gopipe/gopipe/pipe"
)

// mostKeys stops an object that serves as a map from becoming a field a key.
const mostKeys = 10000

// shape is what all records so far have held in one place.
type shape struct {
	kind jsonKind
	// problem says why the place cannot be a field, and problemAt where that showed.
	problem   string
	problemAt int

	// For numbers:
	negative, aboveInt64 bool
	// For lists:
	item   *shape
	length int
	inner  bool
	// For objects:
	keys    []string
	members map[string]*shape
	// lastSeen numbers the object that held this member last.
	lastSeen int
	objects  int
}

func (s *shape) refuse(at int, format string, args ...any) {
	if s.problem == "" {
		s.problem, s.problemAt = fmt.Sprintf(format, args...), at
	}
}

// learn takes in the value at token i of the record that starts at a position.
func (s *shape) learn(t *tape, i, at int) {
	kind := t.tokens[i].kind
	switch {
	case kind == jsonNull || s.problem != "":
		return
	case s.kind == jsonNull:
		s.kind, s.length = kind, t.tokens[i].start
	case min(kind, s.kind) == jsonInteger && max(kind, s.kind) == jsonFloat:
		s.kind = jsonFloat
	case kind != s.kind:
		s.refuse(at, "is %v here, but %v earlier: give it one type", kind, s.kind)
		return
	}
	switch kind {
	case jsonInteger:
		s.learnInteger(t.bytes(i), at)
	case jsonList:
		s.learnList(t, i, at)
	case jsonObject:
		s.learnObject(t, i, at)
	}
}

func (s *shape) learnInteger(digits []byte, at int) {
	const alwaysFit = 18
	s.negative = s.negative || digits[0] == '-'
	fits := true
	if len(digits) > alwaysFit {
		if _, err := strconv.ParseInt(string(digits), 10, 64); err != nil {
			_, err = strconv.ParseUint(string(digits), 10, 64)
			s.aboveInt64, fits = true, err == nil
		}
	}
	if s.kind == jsonInteger && (!fits || s.negative && s.aboveInt64) {
		s.refuse(at, "has whole numbers that no 64-bit type holds: write them as strings")
	}
}

func (s *shape) learnList(t *tape, i, at int) {
	if count := t.tokens[i].start; s.inner && count != s.length {
		s.refuse(at, "has an inner list of %d values where others have %d, but only the first axis may vary: pad it", count, s.length)
	}
	if s.item == nil {
		s.item = &shape{inner: true}
	}
	for j := i + 1; j < t.tokens[i].end; j = t.after(j) {
		s.item.learn(t, j, at)
	}
}

func (s *shape) learnObject(t *tape, i, at int) {
	if s.members == nil {
		s.members = map[string]*shape{}
	}
	s.objects++
	for j := i + 1; j < t.tokens[i].end; j = t.after(j + 1) {
		member := s.members[string(t.bytes(j))]
		if member == nil {
			if len(s.keys) == mostKeys {
				s.refuse(at, "has more than %d different keys: write it as lists of keys and values", mostKeys)
				return
			}
			key := string(t.bytes(j))
			member = &shape{inner: s.inner}
			s.keys, s.members[key] = append(s.keys, key), member
		}
		if member.lastSeen == s.objects {
			member.refuse(at, "comes twice in one object: keep one")
		}
		member.lastSeen = s.objects
		member.learn(t, j+1, at)
	}
}

// step leads into the items of a list, or else to the member of an object.
type step struct {
	list bool
	key  string
}

// columns returns a column for each place under s that holds values; c leads to s.
func (s *shape) columns(c column) []column {
	switch {
	case s.problem != "":
		c.problem = faultf(s.problemAt, "%q %s, or leave it out with `columns`", c.Name, s.problem)
	case s.kind == jsonObject:
		var columns []column
		for _, key := range s.keys {
			member := c
			if member.Name, member.path = key, append(slices.Clone(c.path), step{key: key}); len(c.path) > 0 {
				member.Name = c.Name + "." + key
			}
			columns = append(columns, s.members[key].columns(member)...)
		}
		return columns
	case s.kind == jsonList:
		if c.path = append(slices.Clone(c.path), step{list: true}); s.inner {
			c.Shape = append(slices.Clone(c.Shape), s.length)
		}
		c.Sequence = true
		return s.item.columns(c)
	case s.kind == jsonInteger && s.aboveInt64:
		c.Type = pipe.Uint64
	default:
		c.Type = [...]pipe.DType{jsonNull: pipe.String, jsonBool: pipe.Bool, jsonInteger: pipe.Int64, jsonFloat: pipe.Float64, jsonString: pipe.String}[s.kind]
	}
	return []column{c}
}
