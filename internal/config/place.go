package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// place is a line of a file, or a whole file or a flag where line is 0.
type place struct {
	name string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.name
	}
	return p.name + ":" + strconv.Itoa(p.line)
}

func (p place) errorf(format string, args ...any) error {
	return &Error{Place: p.String(), Err: fmt.Errorf(format, args...)}
}

// Error is a fault at a place in the configuration.
type Error struct {
	Place string
	Err   error
}

func (e *Error) Error() string {
	if e.Place == "" {
		return e.Err.Error()
	}
	return e.Place + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an error that begins with n's place. It accepts %w.
func (n Node) Errorf(format string, args ...any) error { return n.at.errorf(format, args...) }

// Wrap gives err a place unless it is nil or has one. That is n's, or a closer one where the message
// names a key of n among its first three words, or else first quotes a value that n holds once.
func (n Node) Wrap(err error) error {
	if _, placed := errors.AsType[*Error](err); err == nil || placed {
		return err
	}
	words := strings.Fields(err.Error())
	for _, word := range words[:min(len(words), 3)] {
		if named := n.mentioned(strings.Trim(word, "\":`")); !named.IsZero() {
			return &Error{Place: named.Place(), Err: err}
		}
	}
	if _, rest, found := strings.Cut(err.Error(), `"`); found {
		quoted, _, _ := strings.Cut(rest, `"`)
		if holders := n.holding(quoted); len(holders) == 1 {
			n = holders[0]
		}
	}
	return &Error{Place: n.Place(), Err: err}
}

// holding returns the scalars in n, at any depth, that are written as text.
func (n Node) holding(text string) []Node {
	if n.IsZero() {
		return nil
	}
	if n.IsScalar() && n.value.text == text {
		return []Node{n}
	}
	var found []Node
	for _, child := range n.value.children {
		found = append(found, child.holding(text)...)
	}
	return found
}

// mentioned returns the value that a key or a dotted path of keys names, in n or one level below.
func (n Node) mentioned(path string) Node {
	starts := []Node{n}
	for _, child := range n.Entries() {
		starts = append(starts, child)
	}
	for _, found := range starts {
		for key := range strings.SplitSeq(path, ".") {
			found = found.Get(key)
		}
		if !found.IsZero() {
			return found
		}
	}
	return Node{}
}
