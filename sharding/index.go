package sharding

import (
	"fmt"
	"math"
	"slices"

	"github.com/gopipe/gopipe/internal/suggest"
)

// MaxEntries is the most entries that an index, or one epoch, can hold.
const MaxEntries = math.MaxUint32

// Index is all that a plan knows of the data. Entries are numbered from 0.
type Index struct {
	Len    int
	Fields []Lengths
	// Parts, if any, cover the entries in order and weight them.
	Parts []Part
	// Subset, if set, limits each pass over the data to a fresh random choice.
	Subset Subset
	// Groups, if set, gives each entry a number; of those that share one, only the first in the order is used.
	Groups []uint32
	// Excluded, if set, marks entries that take their place in the order and are then left out.
	Excluded []bool
}

// Lengths gives each entry's steps in one field. Without Values, every entry has one step.
type Lengths struct {
	Field  string
	Values []int32
}

// Part is a run of entries, of which an epoch uses Weight x Len, rounded: each entry as many times
// as Weight's whole part says, and a fresh random choice of them once more.
type Part struct {
	Len    int
	Weight float64
}

// Subset is a number of entries, or else a share of them. The zero value means all.
type Subset struct {
	Count    int     `yaml:"count"`
	Fraction float64 `yaml:"fraction"`
}

func (x *Index) validate() error {
	if x.Len < 0 || x.Len > MaxEntries {
		return fmt.Errorf("an index of %d entries is outside 0 to %d: split the data", x.Len, MaxEntries)
	}
	for _, field := range x.Fields {
		if field.Values != nil && len(field.Values) != x.Len {
			return fmt.Errorf("field %q has %d lengths for %d entries", field.Field, len(field.Values), x.Len)
		}
	}
	if x.Groups != nil && len(x.Groups) != x.Len || x.Excluded != nil && len(x.Excluded) != x.Len {
		return fmt.Errorf("the index has %d groups and %d exclusions for %d entries", len(x.Groups), len(x.Excluded), x.Len)
	}
	covered, drawn := 0, 0.0
	for i, part := range x.Parts {
		if !(part.Weight >= 0) || math.IsInf(part.Weight, 0) || part.Len < 0 {
			return fmt.Errorf("part %d of the mix has weight %v and %d entries: give a weight of 0 or more", i+1, part.Weight, part.Len)
		}
		covered += part.Len
		drawn += math.Round(part.Weight * float64(part.Len))
	}
	if x.Parts != nil && covered != x.Len {
		return fmt.Errorf("the parts of the mix hold %d entries, but the index has %d", covered, x.Len)
	}
	if drawn > MaxEntries {
		return fmt.Errorf("the mix draws %g entries an epoch, above the limit of %d: lower the weights", drawn, MaxEntries)
	}
	return x.Subset.Validate()
}

// Size returns how many of n entries the subset holds.
func (s Subset) Size(n int) int {
	switch {
	case s.Count > 0:
		return min(s.Count, n)
	case s.Fraction > 0:
		return int(math.Round(s.Fraction * float64(n)))
	}
	return n
}

// Validate reports a subset that cannot be drawn.
func (s Subset) Validate() error {
	if s.Count < 0 || !(s.Fraction >= 0 && s.Fraction <= 1) || s.Count > 0 && s.Fraction > 0 {
		return fmt.Errorf("a subset with count %d and fraction %v: give either a positive count or a fraction up to 1", s.Count, s.Fraction)
	}
	return nil
}

func (x *Index) field(key, name string) (Lengths, error) {
	names := make([]string, len(x.Fields))
	for i, field := range x.Fields {
		if field.Field == name {
			return field, nil
		}
		names[i] = field.Field
	}
	return Lengths{}, fmt.Errorf("%s names no field: %q; %s", key, name, suggest.Fix(name, names))
}

// sortLengths returns the lengths that RETURNN's orders sort by, or nil if all are equal.
func (x *Index) sortLengths(sortBy string) ([]int32, error) {
	if sortBy != "" {
		field, err := x.field("sort_by", sortBy)
		return field.Values, err
	}
	i := slices.IndexFunc(x.Fields, func(f Lengths) bool { return f.Field == "data" })
	if i < 0 {
		i = slices.IndexFunc(x.Fields, func(f Lengths) bool { return f.Values != nil })
	}
	if i < 0 {
		return nil, nil
	}
	return x.Fields[i].Values, nil
}
