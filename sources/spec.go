package sources

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/pipe"
)

// Spec describes a source as data. Exactly one of Path, Lines, Concat, Zip and Mix is set.
// Inner specs inherit the Options that they leave unset.
//
// In YAML a plain string stands for {path: ...}, and a list for {concat: [...]}.
type Spec struct {
	// Path lists files, globs and folders, as Open takes them.
	Path []string `yaml:"path"`
	// Lines gives, for each field, the text files that hold it, an example a line.
	// The fields come in alphabetical order.
	Lines  map[string][]string `yaml:"lines"`
	Concat []Spec              `yaml:"concat"`
	Zip    []Spec              `yaml:"zip"`
	Mix    []Spec              `yaml:"mix"`
	// Weight belongs to a member of a Mix, and is 1 if it is nil.
	Weight *float64 `yaml:"weight"`
	// Rename gives fields new names, such as where two members of a Zip both have "data".
	Rename  map[string]string `yaml:"rename"`
	Options `yaml:",inline"`
}

// UnmarshalYAML accepts the short forms too.
func (s *Spec) UnmarshalYAML(decode func(any) error) error {
	var value any
	if err := decode(&value); err != nil {
		return err
	}
	type plain Spec
	switch value.(type) {
	case []any:
		return decode(&s.Concat)
	case map[string]any, map[any]any:
		return decode((*plain)(s))
	default:
		s.Path = make([]string, 1)
		return decode(&s.Path[0])
	}
}

// String names the source by its first files.
func (s Spec) String() string {
	names := slices.Clone(s.Path)
	for _, field := range slices.Sorted(maps.Keys(s.Lines)) {
		names = append(names, s.Lines[field]...)
	}
	for _, inner := range slices.Concat(s.Concat, s.Zip, s.Mix) {
		names = append(names, inner.String())
	}
	if len(names) > 3 {
		names = append(names[:3], "...")
	}
	return strings.Join(names, ", ")
}

// Open opens the source. Relative paths start from dir.
func (s Spec) Open(ctx context.Context, dir string) (pipe.Source, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	source, err := s.openParts(ctx, dir)
	if err != nil {
		return nil, err
	}
	if source, err = closedOnError(source, s.finish); err != nil {
		return nil, fmt.Errorf("%v: %w", s, err)
	}
	return source, nil
}

func (s Spec) validate() error {
	kinds := 0
	for _, n := range []int{len(s.Path), len(s.Lines), len(s.Concat), len(s.Zip), len(s.Mix)} {
		kinds += min(n, 1)
	}
	switch {
	case kinds == 0:
		return errors.New("a source names no files: give it one of path, lines, concat, zip and mix")
	case kinds > 1:
		return fmt.Errorf("%v: a source takes only one of path, lines, concat, zip and mix: nest them", s)
	case len(s.Zip) > 0 && s.Audio != "":
		return fmt.Errorf("%v: audio belongs to the member of the zip that lists the files: move it there", s)
	case s.Weight != nil:
		return fmt.Errorf("%v has a weight, but is not a member of a mix: put the list under `mix:`", s)
	}
	return s.Options.validate()
}

func (s Spec) openParts(ctx context.Context, dir string) (pipe.Source, error) {
	if len(s.Path) > 0 {
		return openIn(ctx, dir, s.Path, s.Options)
	}
	if len(s.Lines) > 0 {
		return s.openLines(ctx, dir)
	}
	members := slices.Concat(s.Concat, s.Zip, s.Mix)
	var weights []float64
	names := make([]string, len(members))
	for i := range members {
		member := &members[i]
		names[i] = member.String()
		member.Options = member.inherit(s.Options)
		if len(s.Zip) > 0 {
			continue
		}
		if member.Columns == nil {
			member.Columns = s.Columns
		}
		if len(s.Mix) > 0 {
			if weights = append(weights, 1); member.Weight != nil {
				weights[i], member.Weight = *member.Weight, nil
			}
			if member.Rename == nil {
				member.Rename = s.Rename
			}
		}
	}
	parts, err := openEach(len(members), s.FirstRow, func(i int, firstRow int64) (pipe.Source, error) {
		if members[i].FirstRow = firstRow; len(s.Zip) > 0 {
			members[i].FirstRow = s.FirstRow
		}
		return members[i].Open(ctx, dir)
	})
	if err != nil {
		return nil, err
	}
	if len(s.Zip) > 0 {
		return combine(parts, func() (pipe.Source, error) { return zip(ctx, parts, names) })
	}
	if len(parts) == 1 && weights == nil {
		return parts[0], nil
	}
	return combine(parts, func() (pipe.Source, error) { return join(ctx, parts, names, weights) })
}

// finish applies what was not handed down to the members.
func (s Spec) finish(source pipe.Source) (pipe.Source, error) {
	if len(s.Zip) > 0 && len(s.Columns) > 0 {
		whole := source
		var err error
		if source, err = selectColumns(whole, s.Options, func() string { return identify(fmt.Sprintf("columns %q", s.Columns), whole) }); err != nil {
			return nil, err
		}
	}
	if len(s.Rename) == 0 || len(s.Mix) > 0 {
		return source, nil
	}
	if _, weighted := source.(pipe.Weighted); weighted || source.Len() < 0 {
		return nil, errors.New("rename cannot apply to a stream, or to a list that holds a mix: use the rename stage under `map`")
	}
	return rename(source, s.Rename)
}

func closedOnError(source pipe.Source, wrap func(pipe.Source) (pipe.Source, error)) (pipe.Source, error) {
	return combine([]pipe.Source{source}, func() (pipe.Source, error) { return wrap(source) })
}
