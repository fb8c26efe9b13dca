package config

import (
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Node is a YAML value with its place. The zero Node is an absent value.
type Node struct {
	value *value
	at    place
	// key is the mapping key that the value, or the list around it, stands under.
	key string
}

type kind uint8

const (
	nullKind kind = iota
	scalarKind
	listKind
	mapKind
)

type value struct {
	kind kind
	text string
	// quoted is true for a scalar that is text whatever it looks like.
	quoted bool
	// children holds a list's items or a mapping's entries, in the order written.
	children []Node
	// removed holds the keys that --set took away, so that a mistyped one is still refused.
	removed []Node
	// size and depth describe the value with every alias expanded.
	size, depth int
}

// Place returns where n was written, such as "pipeline.yaml:3".
func (n Node) Place() string { return n.at.String() }

// IsZero reports whether n is absent.
func (n Node) IsZero() bool { return n.value == nil }

// IsNull reports whether n is present but has no value, as after "key:".
func (n Node) IsNull() bool { return n.is(nullKind) }

// IsScalar reports whether n is a number, a boolean or text.
func (n Node) IsScalar() bool { return n.is(scalarKind) }

// IsList reports whether n is a list.
func (n Node) IsList() bool { return n.is(listKind) }

// IsMap reports whether n is a mapping.
func (n Node) IsMap() bool { return n.is(mapKind) }

func (n Node) is(k kind) bool { return n.value != nil && n.value.kind == k }

// Text returns a scalar as it was written, without quotes, and "" for anything else.
func (n Node) Text() string {
	if !n.IsScalar() {
		return ""
	}
	return n.value.text
}

// Get returns the value under key. An absent one has n's place, so that its errors point nearby.
func (n Node) Get(key string) Node {
	if i := n.find(key); i >= 0 {
		return n.value.children[i]
	}
	return Node{at: n.at, key: key}
}

func (n Node) find(key string) int {
	if !n.IsMap() {
		return -1
	}
	return slices.IndexFunc(n.value.children, func(child Node) bool { return child.key == key })
}

// Entries yields a mapping's keys and values in the order written, and nothing for any other node.
func (n Node) Entries() iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		if !n.IsMap() {
			return
		}
		for _, child := range n.value.children {
			if !yield(child.key, child) {
				return
			}
		}
	}
}

// Keys returns a mapping's keys in the order written.
func (n Node) Keys() []string {
	var keys []string
	for key := range n.Entries() {
		keys = append(keys, key)
	}
	return keys
}

// Items returns a list's items. An absent or null node has none; any other is a list of itself.
func (n Node) Items() []Node {
	if n.IsZero() || n.IsNull() {
		return nil
	}
	if !n.IsList() {
		return []Node{n}
	}
	items := slices.Clone(n.value.children)
	for i := range items {
		items[i].key = n.key
	}
	return items
}

// Without returns a mapping less the given keys, and any other node as it is.
func (n Node) Without(keys ...string) Node {
	if !n.IsMap() {
		return n
	}
	listed := func(child Node) bool { return slices.Contains(keys, child.key) }
	rest := *n.value
	rest.children = slices.DeleteFunc(slices.Clone(rest.children), listed)
	rest.removed = slices.DeleteFunc(slices.Clone(rest.removed), listed)
	n.value = &rest
	return n
}

// Canonical returns n as one line of YAML that does not depend on layout, comments, aliases, the
// order of keys or the spelling of numbers.
func (n Node) Canonical() string {
	var parts []string
	switch {
	case n.IsScalar():
		return n.value.canonicalScalar()
	case n.IsList():
		for _, item := range n.value.children {
			parts = append(parts, item.Canonical())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case n.IsMap():
		for key, child := range n.Entries() {
			parts = append(parts, strconv.Quote(key)+": "+child.Canonical())
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}
