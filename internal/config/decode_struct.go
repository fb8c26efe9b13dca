package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/internal/suggest"
)

// structKeys is where a struct's keys go.
type structKeys struct {
	fields map[string]reflect.Value
	// rest is an inline map or Node, which takes the keys that have no field.
	rest reflect.Value
}

func (s *structKeys) collect(target reflect.Value) {
	for i := range target.NumField() {
		field, into := target.Type().Field(i), target.Field(i)
		tag, tagged := field.Tag.Lookup("yaml")
		name, flags, _ := strings.Cut(tag, ",")
		inline := slices.Contains(strings.Split(flags, ","), "inline")
		switch kind := field.Type.Kind(); {
		case name == "-":
		case inline && kind == reflect.Struct && field.Type != reflect.TypeFor[Node]():
			s.collect(into)
		case !field.IsExported():
		case inline:
			s.rest = into
		case name != "":
			s.fields[name] = into
		case tagged || !hasTaggedFields(target.Type()):
			s.fields[strings.ToLower(field.Name)] = into
		}
	}
}

// hasTaggedFields reports whether t is a struct that chooses its keys. Its other fields are for Go alone.
func hasTaggedFields(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for field := range t.Fields() {
		if tag := field.Tag.Get("yaml"); tag != "" && tag != "-" {
			return true
		}
	}
	return false
}

func (n Node) decodeStruct(target reflect.Value) error {
	if n.IsNull() {
		return nil
	}
	keys := structKeys{fields: map[string]reflect.Value{}}
	keys.collect(target)
	known := slices.Sorted(maps.Keys(keys.fields))
	if !n.IsMap() {
		if len(known) == 0 {
			return n.mismatch("a mapping")
		}
		return n.mismatch("a mapping with keys such as " + strings.Join(known[:min(len(known), 8)], ", "))
	}
	if !keys.rest.IsValid() {
		if err := n.CheckKeys(known...); err != nil {
			return err
		}
	} else if err := n.Without(known...).decode(keys.rest); err != nil {
		return err
	}
	for key, child := range n.Entries() {
		if into, ok := keys.fields[key]; ok {
			if err := child.decode(into); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckKeys refuses the first key of a mapping that is not among known.
func (n Node) CheckKeys(known ...string) error {
	if !n.IsMap() {
		return nil
	}
	for _, child := range slices.Concat(n.value.children, n.value.removed) {
		if slices.Contains(known, child.key) {
			continue
		}
		if key, _, joined := strings.Cut(child.key, ":"); joined && slices.Contains(known, key) {
			return child.Errorf("unknown key %q: put a space after %q", child.key, key+":")
		}
		return child.Errorf("unknown key %q: %s", child.key, suggest.Fix(child.key, known))
	}
	return nil
}
