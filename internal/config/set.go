package config

import (
	"slices"
	"strconv"
	"strings"
)

// Set returns n with one override of the form path.to.key=value. The value is YAML, and null removes
// the key. A list takes an index from 0, as list.0 or list[0], and its length appends. Missing keys
// are created, and \. is a dot within a key.
func (n Node) Set(assignment string) (Node, error) { return n.set(assignment, DefaultLimits()) }

func (n Node) set(assignment string, limits Limits) (Node, error) {
	at := place{name: "--set " + assignment}
	target, text, found := strings.Cut(assignment, "=")
	path := splitPath(strings.TrimSpace(target))
	switch {
	case !found || slices.Contains(path, ""):
		return Node{}, at.errorf("write it as path.to.key=value")
	case strings.TrimSpace(text) == "":
		return Node{}, at.errorf(`no value after "=": write one, or null to remove the key`)
	case len(path) > limits.Depth:
		return Node{}, limits.tooDeep(at)
	}
	if strings.HasPrefix(text, "*") || text == "-" { // In a flag these are a file pattern and standard input, not an alias and a list.
		return n.replace(path, Node{value: leaf(scalarKind, text, true), at: at})
	}
	replacement, err := (&builder{name: at.name, limits: limits}).parse(text)
	if err != nil {
		return Node{}, err
	}
	if replacement.IsNull() && !isNullText(strings.TrimSpace(text)) {
		return Node{}, at.errorf("YAML reads no value in %q: put it in quotes", text)
	}
	return n.replace(path, replacement)
}

func splitPath(path string) []string {
	const dot = "\x00"
	keys := strings.Split(strings.NewReplacer(`\.`, dot, "[", ".", "]", "").Replace(path), ".")
	for i := range keys {
		keys[i] = strings.ReplaceAll(keys[i], dot, ".")
	}
	return keys
}

// replace copies the containers along path, and shares everything else with n.
func (n Node) replace(path []string, with Node) (Node, error) {
	if len(path) == 0 {
		with.key = n.key
		return with, nil
	}
	if n.IsScalar() {
		return Node{}, with.Errorf("%s is %s, which has no key %q: set it as a whole", n.subject(), n.describe(), path[0])
	}
	if n.IsZero() || n.IsNull() {
		n.value = &value{kind: mapKind}
	}
	container := *n.value
	container.children = slices.Clone(container.children)
	i := n.find(path[0])
	if n.IsList() {
		var err error
		if i, err = strconv.Atoi(path[0]); err != nil || i < 0 || i > len(container.children) {
			return Node{}, with.Errorf("%s is a list of %d, which has no item %q: count from 0", n.subject(), len(container.children), path[0])
		}
	}
	if i < 0 || i == len(container.children) {
		i = len(container.children)
		container.children = append(container.children, Node{at: with.at, key: path[0]})
	}
	child, err := container.children[i].replace(path[1:], with)
	if err != nil {
		return Node{}, err
	}
	container.children[i] = child
	if child.IsNull() {
		container.children = slices.Delete(container.children, i, i+1)
		container.removed = append(slices.Clone(container.removed), child)
	}
	n.value = &container
	return n, nil
}
