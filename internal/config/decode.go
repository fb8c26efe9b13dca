package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// Unmarshaler is a type with several spellings. It calls decode with a pointer to each in turn.
type Unmarshaler interface {
	UnmarshalYAML(decode func(into any) error) error
}

// Decode stores n in the value that into points to, and refuses keys that have no field there.
//
// Whatever n does not mention keeps its value. Struct fields are named by yaml tags, which may say
// ",inline". A single value may stand for a list of one. A field of type Node is kept for later.
// A type may be an [encoding.TextUnmarshaler], which gets any scalar, or an [Unmarshaler].
// An empty interface gets bool, int, float64, string, []any or map[string]any.
func (n Node) Decode(into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return n.Errorf("cannot decode into a %T: pass a pointer", into)
	}
	return n.decode(target.Elem())
}

func (n Node) decode(target reflect.Value) error {
	if into, ok := target.Addr().Interface().(*Node); ok {
		*into = n
		return nil
	}
	if n.IsZero() {
		return nil
	}
	if into, ok := target.Addr().Interface().(Unmarshaler); ok {
		return n.explain(into.UnmarshalYAML(n.Decode))
	}
	if into, ok := target.Addr().Interface().(encoding.TextUnmarshaler); ok {
		if n.IsScalar() {
			return n.explain(into.UnmarshalText([]byte(n.value.text)))
		}
		if !n.IsMap() || !hasTaggedFields(target.Type()) {
			return n.mismatch("a single value")
		}
	}
	switch target.Kind() {
	case reflect.Pointer:
		return n.decodePointer(target)
	case reflect.Interface:
		return n.decodeInterface(target)
	case reflect.Struct:
		return n.decodeStruct(target)
	case reflect.Map:
		return n.decodeMap(target)
	case reflect.Slice, reflect.Array:
		return n.decodeList(target)
	}
	return n.decodeScalar(target)
}

func (n Node) decodePointer(target reflect.Value) error {
	if n.IsNull() {
		target.SetZero()
		return nil
	}
	// A default may be shared, so it is copied rather than written through.
	fresh := reflect.New(target.Type().Elem())
	if !target.IsNil() {
		fresh.Elem().Set(target.Elem())
	}
	if err := n.decode(fresh.Elem()); err != nil {
		return err
	}
	target.Set(fresh)
	return nil
}

func (n Node) decodeInterface(target reflect.Value) error {
	if target.NumMethod() > 0 {
		return n.unsupported(target)
	}
	target.SetZero()
	if !n.IsNull() {
		target.Set(reflect.ValueOf(n.plain()))
	}
	return nil
}

func (n Node) plain() any {
	switch {
	case n.IsScalar():
		return n.value.typed()
	case n.IsList():
		list := make([]any, len(n.value.children))
		for i, item := range n.value.children {
			list[i] = item.plain()
		}
		return list
	case n.IsMap():
		mapping := map[string]any{}
		for key, child := range n.Entries() {
			mapping[key] = child.plain()
		}
		return mapping
	}
	return nil
}

func (n Node) decodeMap(target reflect.Value) error {
	if n.IsNull() {
		return nil
	}
	if !n.IsMap() {
		return n.mismatch("a mapping of names to values")
	}
	fresh := reflect.MakeMap(target.Type())
	for key, element := range target.Seq2() {
		fresh.SetMapIndex(key, element)
	}
	for name, child := range n.Entries() {
		key, element := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
		if err := (Node{value: leaf(scalarKind, name, false), at: child.at, key: n.key}).decode(key); err != nil {
			return err
		}
		if old := fresh.MapIndex(key); old.IsValid() {
			element.Set(old)
		}
		if err := child.decode(element); err != nil {
			return err
		}
		fresh.SetMapIndex(key, element)
	}
	target.Set(fresh)
	return nil
}

func (n Node) decodeList(target reflect.Value) error {
	items := n.Items()
	if target.Kind() == reflect.Slice {
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	} else if len(items) != target.Len() {
		return n.mismatch(fmt.Sprintf("a list of %d", target.Len()))
	}
	for i, item := range items {
		if err := item.decode(target.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// explain gives the error of a type's own decoder n's place and key.
func (n Node) explain(err error) error {
	if _, placed := errors.AsType[*Error](err); err == nil || placed {
		return err
	}
	if n.key == "" || strings.HasPrefix(err.Error(), n.key) {
		return n.Errorf("%w", err)
	}
	return n.Errorf("%s: %w", n.key, err)
}

func (n Node) mismatch(wanted string) error {
	if n.IsNull() {
		return n.Errorf("%s has no value: give it %s, or remove it", n.subject(), wanted)
	}
	fix := ""
	if key, rest, joined := strings.Cut(n.Text(), ":"); joined && strings.HasPrefix(wanted, "a mapping") && !strings.HasPrefix(rest, " ") {
		fix = fmt.Sprintf(": put a space after %q", key+":")
	}
	if n.IsScalar() && n.value.quoted && strings.Contains(wanted, "number") && decimal().MatchString(n.value.text) {
		fix = ": remove the quotes"
	}
	return n.Errorf("%s wants %s, not %s%s", n.subject(), wanted, n.describe(), fix)
}

func (n Node) unsupported(target reflect.Value) error {
	return n.Errorf("%s is a %v, which only a Go program can set", n.subject(), target.Type())
}

func (n Node) subject() string {
	if n.key == "" {
		return "the top level"
	}
	return strconv.Quote(n.key)
}

func (n Node) describe() string {
	switch {
	case n.IsMap():
		return "a mapping"
	case n.IsList():
		return fmt.Sprintf("a list of %d", len(n.value.children))
	case !n.IsScalar():
		return "an empty value"
	case n.value.quoted:
		return fmt.Sprintf("the quoted text %.60q", n.value.text)
	}
	return fmt.Sprintf("%.60q", n.value.text)
}
