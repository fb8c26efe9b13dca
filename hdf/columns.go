package hdf

import (
	"context"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/hdf/internal/array"
)

// columns reads a file in which each dataset's first axis is the example.
func (o *opening) columns(ctx context.Context) error {
	paths, err := o.file.Datasets(ctx, "")
	if err != nil {
		return err
	}
	var first *array.Array
	for _, path := range paths {
		if name := strings.ReplaceAll(path, "/", "."); !o.mayWantPartOf(name) {
			o.seen = append(o.seen, name)
			continue
		}
		arrays, err := o.file.Arrays(path)
		if err != nil {
			return err
		}
		for _, a := range arrays {
			// A single value describes the file, as an attribute would.
			if a.Scalar || !o.wants(a.Name()) {
				continue
			}
			if first == nil {
				first = a
			}
			if err := o.addColumn(a, first); err != nil {
				return err
			}
		}
	}
	if len(o.seen) == 0 {
		return o.file.Errorf("", "it is empty: it holds no dataset with an axis")
	}
	return nil
}

// mayWantPartOf reports whether a dataset, or a member of it, is among the columns asked for.
func (o *opening) mayWantPartOf(name string) bool {
	columns := o.options.Columns
	return len(columns) == 0 || covers(name, o.options.Tag) ||
		slices.ContainsFunc(columns, func(column string) bool { return covers(column, name) || covers(name, column) })
}

func (o *opening) addColumn(a, first *array.Array) error {
	name := a.Name()
	if a.Rows != first.Rows {
		layout := "sequences"
		if strings.Contains(a.Path, "/") {
			layout = "sequences or groups"
		}
		return a.Errorf("it has %d rows, but %s has %d: pick the datasets of one length with `columns`, or set the layout to %s if each is one example",
			a.Rows, first.Path, first.Rows, layout)
	}
	if slices.Index(o.seen, name) < len(o.seen)-1 {
		return a.Errorf("another dataset is the field %q already: rename one of them", name)
	}
	if err := a.Prepare(); err != nil {
		return err
	}
	if err := a.CheckExamples(); err != nil {
		return err
	}
	field := a.Field(name)
	field.Sequence = a.IsList()
	o.examples = int(a.Rows)
	o.add(field, o.column(a, nil))
	return nil
}
