package gather

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
)

// Names returns the fields' names.
func Names(fields []pipe.Field) []string {
	names := make([]string, len(fields))
	for i := range fields {
		names[i] = fields[i].Name
	}
	return names
}

// Find returns the index of the named field.
func Find(fields []pipe.Field, name string) (int, error) {
	for i := range fields {
		if fields[i].Name == name {
			return i, nil
		}
	}
	return -1, fmt.Errorf("there is no field %q: %s", name, suggest.Fix(name, Names(fields)))
}

// Selected reports whether a list of columns, which selects everything if it is empty, covers a field.
func Selected(columns []string, field string) bool {
	return len(columns) == 0 || slices.ContainsFunc(columns, func(column string) bool { return covers(column, field) })
}

func covers(column, field string) bool {
	rest, ok := strings.CutPrefix(field, column)
	return ok && (rest == "" || rest[0] == '.')
}

// CheckSelection reports a column that covers none of the fields.
func CheckSelection(columns, fields []string) error {
	fields = slices.DeleteFunc(slices.Clone(fields), func(name string) bool { return name == "" })
	for _, column := range columns {
		if !slices.ContainsFunc(fields, func(field string) bool { return covers(column, field) }) {
			return fmt.Errorf("there is no column %q: %s", column, suggest.Fix(column, fields))
		}
	}
	return nil
}

// CheckIDs reports an id that is not among n examples.
func CheckIDs(ids []int64, n int) error {
	for _, id := range ids {
		if id < 0 || id >= int64(n) {
			return fmt.Errorf("example %d is outside a source of %d examples", id, n)
		}
	}
	return nil
}

// Ones returns the lengths of a field that is not a sequence.
func Ones(n int) []int32 { return slices.Repeat([]int32{1}, n) }

// NoColumn is the error for an option that names none of the columns.
func NoColumn(option, name string, columns []string) error {
	return fmt.Errorf("there is no column %q for `%s`: %s", name, option, suggest.Fix(name, columns))
}
