package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/gopipe/gopipe/internal/suggest"
)

// builder turns a syntax tree into values, resolving aliases and merge keys.
type builder struct {
	name string
	// numbered is false for a flag's value, whose lines mean nothing to the user.
	numbered bool
	limits   Limits
	// anchors holds nil for an anchor whose value is still being built.
	anchors map[string]*value
	merged  int
}

func (b *builder) place(t *token.Token) place {
	if !b.numbered || t == nil || t.Position == nil {
		return place{name: b.name}
	}
	return place{b.name, t.Position.Line}
}

func leaf(k kind, text string, quoted bool) *value {
	return &value{kind: k, text: text, quoted: quoted, size: 1}
}

func (b *builder) build(node ast.Node) (*value, error) {
	switch node := node.(type) {
	case nil, *ast.NullNode:
		return leaf(nullKind, "", false), nil
	case *ast.StringNode:
		return b.text(node)
	case *ast.LiteralNode:
		return leaf(scalarKind, node.Value.Value, true), nil
	case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.InfinityNode, *ast.NanNode, *ast.MergeKeyNode:
		return leaf(scalarKind, node.GetToken().Value, false), nil
	case *ast.MappingKeyNode:
		return b.build(node.Value)
	case *ast.TagNode:
		return b.tagged(node)
	case *ast.AnchorNode:
		return b.anchor(node)
	case *ast.AliasNode:
		return b.alias(node)
	case *ast.SequenceNode:
		return b.list(node)
	case *ast.MappingNode:
		return b.mapping(node, node.Values)
	case *ast.MappingValueNode:
		return b.mapping(node, []*ast.MappingValueNode{node})
	}
	return nil, b.place(node.GetToken()).errorf("not valid YAML (a %s cannot stand here): remove it", node.Type().YAMLName())
}

func (b *builder) text(node *ast.StringNode) (*value, error) {
	text := node.Value
	switch {
	case node.Token.Type == token.SingleQuoteType || node.Token.Type == token.DoubleQuoteType:
		return leaf(scalarKind, text, true), nil
	case isNullText(text):
		return leaf(nullKind, "", false), nil
	case strings.Contains(text, ": ") || strings.Contains(text, ":\n") || strings.HasSuffix(text, ":"):
		// YAML forbids this, but the parser lets such text swallow the keys that follow it.
		return nil, b.place(node.Token).errorf("%w (%.40q runs into a key): add the missing comma, mend the indentation, or quote the text",
			errSyntax, text)
	}
	return leaf(scalarKind, text, false), nil
}

func (b *builder) tagged(node *ast.TagNode) (*value, error) {
	tag := node.Start.Value
	if !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}, tag) {
		return nil, b.place(node.Start).errorf("YAML tag %q is not supported: remove it, or quote text that begins with !", tag)
	}
	v, err := b.build(node.Value)
	if err == nil && tag == "!!str" && v.kind == scalarKind {
		v = leaf(scalarKind, v.text, true)
	}
	return v, err
}

func (b *builder) anchor(node *ast.AnchorNode) (*value, error) {
	if b.anchors == nil {
		b.anchors = map[string]*value{}
	}
	name := node.Name.GetToken().Value
	b.anchors[name] = nil
	v, err := b.build(node.Value)
	b.anchors[name] = v
	return v, err
}

func (b *builder) alias(node *ast.AliasNode) (*value, error) {
	name, at := node.Value.GetToken().Value, b.place(node.Start)
	v, known := b.anchors[name]
	switch {
	case v != nil:
		return v, nil
	case known:
		return nil, at.errorf("alias %q stands inside its own anchor: move it outside", name)
	case len(b.anchors) == 0 || strings.ContainsAny(name, "./"):
		return nil, at.errorf("%q is read as an alias, and no anchor above has that name: quote it if it is a file pattern", "*"+name)
	}
	return nil, at.errorf("unknown alias %q: %s", name, suggest.Fix(name, slices.Collect(maps.Keys(b.anchors))))
}

func (b *builder) list(node *ast.SequenceNode) (*value, error) {
	list := &value{kind: listKind}
	for _, item := range node.Values {
		v, err := b.build(item)
		if err != nil {
			return nil, err
		}
		if node.IsFlowStyle {
			v = rejoined(item, v)
		}
		list.children = append(list.children, Node{value: v, at: b.place(item.GetToken())})
	}
	return list, b.measure(list, node)
}

// rejoined restores the text a:b, which the parser splits into a pair in {k: [a:b]}.
func rejoined(item ast.Node, v *value) *value {
	pair, ok := item.(*ast.MappingNode)
	if !ok || pair.Start.Type == token.MappingStartType || len(v.children) != 1 || !v.children[0].IsScalar() {
		return v
	}
	rest := pair.Values[0].Value.GetToken()
	if rest.Value == "" || !strings.HasPrefix(rest.Origin, rest.Value) {
		return v
	}
	return leaf(scalarKind, v.children[0].key+":"+rest.Value, true)
}

// mapping gives a written key precedence over a merged one, and an earlier merge over a later.
func (b *builder) mapping(node ast.Node, entries []*ast.MappingValueNode) (*value, error) {
	var inherited, written []Node
	seen := map[string]place{}
	for _, entry := range entries {
		child, err := b.entry(entry)
		if err != nil {
			return nil, err
		}
		if first, twice := seen[child.key]; twice {
			return nil, child.Errorf("duplicate key %q, also at %v: keep one of them", child.key, first)
		}
		seen[child.key] = child.at
		if child.key != "<<" {
			written = append(written, child)
		} else if inherited, err = b.merge(child); err != nil {
			return nil, err
		}
	}
	mapping := &value{kind: mapKind}
	for _, child := range inherited {
		if _, overridden := seen[child.key]; !overridden {
			seen[child.key] = child.at
			mapping.children = append(mapping.children, child)
		}
	}
	mapping.children = append(mapping.children, written...)
	return mapping, b.measure(mapping, node)
}

func (b *builder) entry(entry *ast.MappingValueNode) (Node, error) {
	at := b.place(entry.Key.GetToken())
	key, err := b.build(entry.Key)
	if err != nil {
		return Node{}, err
	}
	name := key.text
	if key.kind == nullKind {
		name = entry.Key.GetToken().Value
	} else if key.kind != scalarKind {
		return Node{}, at.errorf("a key must be a name, not a list or a mapping")
	}
	v, err := b.build(entry.Value)
	return Node{value: v, at: at, key: name}, err
}

// merge returns the entries that a << key brings in.
func (b *builder) merge(from Node) ([]Node, error) {
	var entries []Node
	for _, item := range from.Items() {
		if !item.IsMap() {
			return nil, from.Errorf("<< merges mappings, not %s: give it an alias of a mapping", item.describe())
		}
		if b.merged += len(item.value.children); b.merged > b.limits.Values {
			return nil, b.limits.tooMany(from.at)
		}
		entries = append(entries, item.value.children...)
	}
	return entries, nil
}

func (b *builder) measure(v *value, node ast.Node) error {
	v.size, v.depth = 1, 1
	for _, child := range v.children {
		v.size += child.value.size
		v.depth = max(v.depth, child.value.depth+1)
		if v.size > b.limits.Values {
			return b.limits.tooMany(child.at)
		}
	}
	if v.depth > b.limits.Depth {
		return b.limits.tooDeep(b.place(node.GetToken()))
	}
	return nil
}
