package gopipe

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/internal/config"
	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/steps/graph"
)

// block is one use of a block that the pipeline file defines. In its nodes, $name stands for
// a setting or for another of its nodes.
type block struct {
	name                      string
	definition, given, blocks config.Node
}

func blockSettings(definition config.Node) []string {
	settings := definition.Get("settings").Keys()
	if !slices.Contains(settings, "from") {
		settings = append(settings, "from")
	}
	return settings
}

func newBlock(name string, definition, given, blocks config.Node) (graph.Op, error) {
	return block{name, definition, given, blocks}, given.CheckKeys(blockSettings(definition)...)
}

// Build implements graph.Op.
func (k block) Build(b *graph.Builder) (*graph.Value, error) {
	for name, written := range k.definition.Get("nodes").Entries() {
		node, err := written.Substitute(func(name string, at config.Node) (config.Node, error) { return k.lookUp(b, name, at) })
		if err != nil {
			return nil, err
		}
		op, err := loadOp(name, node, k.blocks)
		if err != nil {
			return nil, err
		}
		b.Add(name, op)
	}
	return b.Value("op", b.Name()+"."+strings.TrimPrefix(k.definition.Get("output").Text(), "$"))
}

func (k block) lookUp(b *graph.Builder, name string, at config.Node) (config.Node, error) {
	nodes, settings := k.definition.Get("nodes").Keys(), blockSettings(k.definition)
	switch {
	case slices.Contains(nodes, name):
		return at.WithText(b.Name() + "." + name), nil
	case !slices.Contains(settings, name):
		return at, at.Errorf("block %q has no setting or node %q: %s", k.name, name, suggest.Fix(name, append(nodes, settings...)))
	}
	for _, value := range []config.Node{k.given.Get(name), k.definition.Get("settings").Get(name)} {
		if !value.IsZero() && !value.IsNull() {
			return value, nil
		}
	}
	return at, k.given.Errorf("block %q needs the setting %q: give it", k.name, name)
}

// MarshalJSON gives the settings by which ranks and resumes compare graphs.
func (k block) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"name": k.name, "given": k.given.Canonical()})
}
