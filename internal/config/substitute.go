package config

import "strings"

// Substitute returns n with every scalar of the form $name replaced by what lookup returns for it.
// The replacement keeps its own place, if it has one.
func (n Node) Substitute(lookup func(name string, at Node) (Node, error)) (Node, error) {
	if name, ok := strings.CutPrefix(n.Text(), "$"); ok {
		replacement, err := lookup(name, n)
		replacement.key = n.key
		return replacement, err
	}
	if !n.IsList() && !n.IsMap() {
		return n, nil
	}
	copied := *n.value
	copied.children = make([]Node, len(n.value.children))
	for i, child := range n.value.children {
		var err error
		if copied.children[i], err = child.Substitute(lookup); err != nil {
			return Node{}, err
		}
	}
	n.value = &copied
	return n, nil
}

// WithText returns text as a scalar in n's place.
func (n Node) WithText(text string) Node {
	n.value = &value{kind: scalarKind, text: text, quoted: true, size: 1}
	return n
}
