package sources

import (
	"context"
	"errors"
	"slices"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// refitAll returns the parts without the differences that come only from inferring a type from one file's
// values: a shard may hold nothing but nulls and empty lists in a field, or nothing but whole numbers.
// Only fields whose types disagree are read for this.
func refitAll(ctx context.Context, parts []pipe.Source) ([]pipe.Source, error) {
	parts = slices.Clone(parts)
	first := slices.IndexFunc(parts, func(part pipe.Source) bool { return part.Len() > 0 })
	if first < 0 {
		return parts, nil
	}
	for _, field := range parts[first].Fields() {
		disagrees := func(part pipe.Source) bool {
			own, ok := fieldOf(part, field.Name)
			_, widens := gather.Wider(field.Type, own.Type)
			return ok && (!widens || !slices.Equal(field.Shape, own.Shape))
		}
		if slices.ContainsFunc(parts, disagrees) {
			if err := refitField(ctx, parts, field.Name); err != nil {
				return nil, err
			}
		}
	}
	return parts, nil
}

// fieldOf returns a field of a part that has examples.
func fieldOf(part pipe.Source, name string) (pipe.Field, bool) {
	i := slices.IndexFunc(part.Fields(), func(f pipe.Field) bool { return f.Name == name })
	if i < 0 || part.Len() == 0 {
		return pipe.Field{}, false
	}
	return part.Fields()[i], true
}

func refitField(ctx context.Context, parts []pipe.Source, name string) error {
	var model pipe.Field
	blank := make([]bool, len(parts))
	for p, part := range parts {
		own, ok := fieldOf(part, name)
		if !ok {
			continue
		}
		var err error
		if blank[p], err = holdsOnly(ctx, part, name, isBlank); err != nil {
			return err
		}
		if !blank[p] && (model.Type == 0 || own.Type == pipe.Float64) {
			model = own
		}
	}
	for p, part := range parts {
		own, _ := fieldOf(part, name)
		switch {
		case blank[p] && model.Type != 0:
			own.Type, own.Shape, own.Sequence = model.Type, model.Shape, own.Sequence || model.Sequence
			parts[p] = refit(part, own, true)
		case model.Type == pipe.Float64 && own.Type == pipe.Int64 && own.Classes == 0 && len(own.Labels) == 0:
			exact, err := holdsOnly(ctx, part, name, fitsFloat64)
			if err != nil {
				return err
			}
			if own.Type = pipe.Float64; exact {
				parts[p] = refit(part, own, false)
			}
		}
	}
	return nil
}

var errUnfit = errors.New("a value does not fit")

func holdsOnly(ctx context.Context, part pipe.Source, field string, fits func(*pipe.Column) bool) (bool, error) {
	err := gather.Each(ctx, project(part, []string{field}), func(batch *pipe.Batch) error {
		if !fits(&batch.Columns[0]) {
			return errUnfit
		}
		return nil
	})
	if errors.Is(err, errUnfit) {
		return false, nil
	}
	return err == nil, err
}

func isBlank(c *pipe.Column) bool {
	for row, steps := range c.Lengths {
		if steps > 0 && !slices.Contains(gather.NullsOf(c, row), pipe.Null{Row: row, Value: pipe.WholeRow}) {
			return false
		}
	}
	return true
}

func fitsFloat64(c *pipe.Column) bool {
	return !slices.ContainsFunc(pipe.Values[int64](c), func(n int64) bool { return n > 1<<53 || n < -1<<53 })
}

// refitted shows a source with one field in another type. That field is blank, or goes from int64 to float64.
type refitted struct {
	*view
	fitted []pipe.Field
	column int
	blank  bool
}

func refit(source pipe.Source, field pipe.Field, blank bool) *refitted {
	all := narrow(source, func() string { return identify("refit", source) }, func(string) bool { return true })
	r := &refitted{view: all, fitted: slices.Clone(all.fields), column: slices.Index(all.inner, field.Name), blank: blank}
	r.fitted[r.column] = field
	return r
}

func (r *refitted) Fields() []pipe.Field { return r.fitted }

func (r *refitted) Project(names []string) pipe.Source {
	narrowed := r.view.Project(names)
	if field := r.fitted[r.column]; slices.Contains(names, field.Name) {
		return refit(narrowed, field, r.blank)
	}
	return narrowed
}

func (r *refitted) Lengths(ctx context.Context, field string) ([]int32, error) {
	if r.blank && field == r.fitted[r.column].Name {
		return make([]int32, r.Len()), nil
	}
	return r.view.Lengths(ctx, field)
}

func (r *refitted) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	if err := r.view.Read(ctx, ids, dst); err != nil {
		return err
	}
	c := &dst.Columns[r.column]
	if !r.blank {
		whole := pipe.Values[int64](c)
		c.Field = r.fitted[r.column]
		floats := pipe.Values[float64](c)
		for i, n := range whole {
			floats[i] = float64(n)
		}
		return nil
	}
	if c.Field = r.fitted[r.column]; c.Sequence {
		clear(c.Lengths)
	}
	nulls := c.Nulls
	c.Layout()
	clear(c.Data)
	if c.Nulls = nulls; c.Type == pipe.String && !c.Sequence {
		for range len(ids) * c.StepSize() {
			c.Text.Append(nil)
		}
	}
	return nil
}
