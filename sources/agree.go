package sources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// commonFields returns fields that hold the examples of every part, or says where two parts disagree.
// Parts without examples have no say.
func commonFields(parts []pipe.Source, names []string) ([]pipe.Field, error) {
	first := max(0, slices.IndexFunc(parts, func(part pipe.Source) bool { return part.Len() > 0 }))
	fields := slices.Clone(parts[first].Fields())
	for p := first + 1; p < len(parts); p++ {
		if parts[p].Len() == 0 {
			continue
		}
		others := parts[p].Fields()
		if a, b := sortedNames(fields), sortedNames(others); !slices.Equal(a, b) {
			return nil, fmt.Errorf("%s has the fields %s, but %s has %s: pick the common ones with `columns`, or join the sources with `zip`",
				names[p], strings.Join(b, ", "), names[first], strings.Join(a, ", "))
		}
		for _, other := range others {
			i, _ := gather.Find(fields, other.Name)
			if err := widen(&fields[i], other); err != nil {
				return nil, fmt.Errorf("%s does not fit the sources from %s on: its field %q %w", names[p], names[first], other.Name, err)
			}
		}
	}
	return fields, nil
}

func sortedNames(fields []pipe.Field) []string {
	return slices.Sorted(slices.Values(gather.Names(fields)))
}

// widen changes field so that it also holds the values of other.
func widen(field *pipe.Field, other pipe.Field) error {
	wider, ok := gather.Wider(field.Type, other.Type)
	if !ok || !slices.Equal(field.Shape, other.Shape) {
		return fmt.Errorf("is %s, not %s: convert one of them", other.Signature(), field.Signature())
	}
	if len(field.Labels) > 0 && len(other.Labels) > 0 {
		for i := range min(len(field.Labels), len(other.Labels)) {
			if field.Labels[i] != other.Labels[i] {
				return fmt.Errorf("has another vocabulary (id %d is %q, not %q): encode all files with one", i, other.Labels[i], field.Labels[i])
			}
		}
	}
	a, b := cmp.Or(field.Classes, len(field.Labels)), cmp.Or(other.Classes, len(other.Labels))
	if a != 0 && b != 0 && a != b {
		return fmt.Errorf("has another vocabulary (%d classes, not %d): encode all files with one", b, a)
	}
	if field.SampleRate != 0 && other.SampleRate != 0 && field.SampleRate != other.SampleRate {
		return fmt.Errorf("is sampled at %d Hz, not %d: resample one of them", other.SampleRate, field.SampleRate)
	}
	field.Type = wider
	field.SampleRate = cmp.Or(field.SampleRate, other.SampleRate)
	field.Sequence = field.Sequence || other.Sequence
	field.Classes = cmp.Or(field.Classes, other.Classes)
	if len(field.Labels) == 0 {
		field.Labels = other.Labels
	}
	return nil
}
