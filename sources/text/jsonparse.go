package text

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

type jsonKind uint8

const (
	jsonNull jsonKind = iota
	jsonBool
	jsonInteger
	jsonFloat
	jsonString
	jsonList
	jsonObject
)

func (k jsonKind) String() string {
	return [...]string{"null", "true or false", "a number", "a number", "a string", "a list", "an object"}[k]
}

// token is a value on a tape. A list's items follow it; so do an object's keys and values, in turn.
type token struct {
	kind jsonKind
	// escaped says that a string's bytes lie in tape.unescaped.
	escaped bool
	// start and end locate a scalar's bytes. For a list or object, start counts the items and end is the token after them.
	start, end int
}

// tape is one parsed JSON value, in memory that is reused. Unlike encoding/json it builds no tree,
// keeps large integers exact, and takes the NaN and Infinity that Python writes.
type tape struct {
	tokens    []token
	unescaped []byte
	data      []byte
	at        int
	nesting   int
}

func (t *tape) bytes(i int) []byte {
	if k := t.tokens[i]; k.escaped {
		return t.unescaped[k.start:k.end]
	}
	return t.data[t.tokens[i].start:t.tokens[i].end]
}

// after returns the token that follows the value at i.
func (t *tape) after(i int) int {
	if t.tokens[i].kind >= jsonList {
		return t.tokens[i].end
	}
	return i + 1
}

// parse reads the value that starts at a position, and returns where it ends.
func (t *tape) parse(data []byte, at, nesting int) (end int, err error) {
	t.tokens, t.unescaped, t.data, t.at, t.nesting = t.tokens[:0], t.unescaped[:0], data, at, nesting
	err = t.value(0)
	return t.at, err
}

func skipSpace(data []byte, at int) int {
	for at < len(data) && (data[at] == ' ' || data[at] == '\n' || data[at] == '\r' || data[at] == '\t') {
		at++
	}
	return at
}

// peek returns the next byte that is not a space, or 0 at the end.
func (t *tape) peek() byte {
	if t.at = skipSpace(t.data, t.at); t.at < len(t.data) {
		return t.data[t.at]
	}
	return 0
}

func (t *tape) expected(what string) error {
	if t.at >= len(t.data) {
		return unfinished{faultf(max(len(bytes.TrimRight(t.data, "\r\n"))-1, 0), "the file is truncated inside a JSON value: copy or write it again")}
	}
	found, _, _ := bytes.Cut(t.data[t.at:min(t.at+20, len(t.data))], []byte("\n"))
	return faultf(t.at, "not JSON: %s should come before %q: correct or remove the record", what, bytes.ToValidUTF8(found, nil))
}

var literals = []struct {
	text string
	kind jsonKind
}{{"null", jsonNull}, {"true", jsonBool}, {"false", jsonBool}, {"NaN", jsonFloat}, {"Infinity", jsonFloat}, {"-Infinity", jsonFloat}}

func (t *tape) value(depth int) error {
	switch b := t.peek(); {
	case b == '"':
		return t.string()
	case b == '[':
		return t.container(jsonList, ']', depth)
	case b == '{':
		return t.container(jsonObject, '}', depth)
	case isDigit(t.data, t.at) || b == '-' && isDigit(t.data, t.at+1):
		return t.number()
	}
	for _, literal := range literals {
		if end := t.at + len(literal.text); end <= len(t.data) && string(t.data[t.at:end]) == literal.text {
			t.tokens, t.at = append(t.tokens, token{kind: literal.kind, start: t.at, end: end}), end
			return nil
		}
	}
	return t.expected("a value")
}

func (t *tape) container(kind jsonKind, closer byte, depth int) error {
	if depth > t.nesting {
		return faultf(t.at, "values are nested more than %d deep: raise limits.nesting", t.nesting)
	}
	self, count := len(t.tokens), 0
	t.tokens = append(t.tokens, token{kind: kind})
	for t.at++; t.peek() != closer; count++ {
		if count > 0 {
			if t.peek() != ',' {
				return t.expected("a comma or " + string(closer))
			}
			t.at++
		}
		if kind == jsonObject {
			if err := t.key(); err != nil {
				return err
			}
		}
		if err := t.value(depth + 1); err != nil {
			return err
		}
	}
	t.at++
	t.tokens[self].start, t.tokens[self].end = count, len(t.tokens)
	return nil
}

func (t *tape) key() error {
	if t.peek() != '"' {
		return t.expected("a key in double quotes")
	}
	if err := t.string(); err != nil {
		return err
	}
	if t.peek() != ':' {
		return t.expected("a colon")
	}
	t.at++
	return nil
}

func isDigit(data []byte, at int) bool { return at < len(data) && data[at]-'0' < 10 }

func (t *tape) digits() bool {
	start := t.at
	for isDigit(t.data, t.at) {
		t.at++
	}
	return t.at > start
}

func (t *tape) take(a, b byte) bool {
	found := t.at < len(t.data) && (t.data[t.at] == a || t.data[t.at] == b)
	if found {
		t.at++
	}
	return found
}

func (t *tape) number() error {
	k := token{kind: jsonInteger, start: t.at}
	if t.take('-', '-'); !t.take('0', '0') {
		t.digits()
	}
	if t.take('.', '.') {
		if k.kind = jsonFloat; !t.digits() {
			return t.expected("a digit")
		}
	}
	if t.take('e', 'E') {
		t.take('+', '-')
		if k.kind = jsonFloat; !t.digits() {
			return t.expected("a digit")
		}
	}
	k.end = t.at
	t.tokens = append(t.tokens, k)
	return nil
}

func (t *tape) string() error {
	t.at++
	k := token{kind: jsonString, start: t.at}
	for {
		run := t.at
		for t.at < len(t.data) && t.data[t.at] >= ' ' && t.data[t.at] != '"' && t.data[t.at] != '\\' {
			t.at++
		}
		if t.at == len(t.data) || t.data[t.at] < ' ' {
			return t.expected("a closing quote")
		}
		if t.data[t.at] == '\\' && !k.escaped {
			k.escaped, k.start = true, len(t.unescaped)
		}
		if k.end = t.at; k.escaped {
			t.unescaped = append(t.unescaped, t.data[run:t.at]...)
			k.end = len(t.unescaped)
		}
		if t.take('"', '"') {
			t.tokens = append(t.tokens, k)
			return nil
		}
		if err := t.escape(); err != nil {
			return err
		}
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (t *tape) escape() error {
	if t.at+1 < len(t.data) && escapes[t.data[t.at+1]] != 0 {
		t.unescaped, t.at = append(t.unescaped, escapes[t.data[t.at+1]]), t.at+2
		return nil
	}
	start := t.at
	r, ok := t.codeUnit()
	if !ok {
		return t.expected(`an escape such as \\ or \u00e9`)
	}
	if utf16.IsSurrogate(r) {
		second, _ := t.codeUnit()
		if r = utf16.DecodeRune(r, second); r == utf8.RuneError {
			return faultf(start, "the escape %s is half a character: correct or remove the record", t.data[start:start+6])
		}
	}
	t.unescaped = utf8.AppendRune(t.unescaped, r)
	return nil
}

func (t *tape) codeUnit() (rune, bool) {
	if t.at+6 > len(t.data) || string(t.data[t.at:t.at+2]) != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(t.data[t.at+2:t.at+6]), 16, 16)
	if err == nil {
		t.at += 6
	}
	return rune(unit), err == nil
}
