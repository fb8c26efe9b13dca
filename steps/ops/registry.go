package ops

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/steps/graph"
)

var registry = struct {
	sync.Mutex
	makers map[string]func() graph.Op
}{makers: map[string]func() graph.Op{}}

// Register lets pipeline files say `op: name`. A node's other keys fill the yaml-tagged fields of a new T.
// It panics if the name is taken.
func Register[T any, P interface {
	*T
	graph.Op
}](name string) {
	registry.Lock()
	defer registry.Unlock()
	if registry.makers[name] != nil {
		panic(fmt.Sprintf("ops: %q is registered twice", name))
	}
	registry.makers[name] = func() graph.Op { return P(new(T)) }
}

// Names returns the registered names in order.
func Names() []string {
	registry.Lock()
	defer registry.Unlock()
	return slices.Sorted(maps.Keys(registry.makers))
}

// New returns a pointer to the zero settings of the op called name.
func New(name string) (graph.Op, error) {
	registry.Lock()
	maker := registry.makers[name]
	registry.Unlock()
	if maker == nil {
		return nil, fmt.Errorf("unknown op %q: %s", name, suggest.Fix(name, Names()))
	}
	return maker(), nil
}
