package stage

import (
	"context"
	"errors"

	"github.com/gopipe/gopipe/pipe"
)

// Select keeps only the fields that it names, in that order.
type Select []string

// Bind implements pipe.Stage.
func (s Select) Bind(_ context.Context, v *pipe.View) error {
	if len(s) == 0 {
		return errors.New("select names no field: list the ones to keep")
	}
	return v.Select(s...)
}

// Rename maps old field names to new ones.
type Rename map[string]string

// Bind implements pipe.Stage.
func (r Rename) Bind(_ context.Context, v *pipe.View) error {
	if len(r) == 0 {
		return errors.New("rename names no field: write {old: new}")
	}
	return v.Rename(r)
}
