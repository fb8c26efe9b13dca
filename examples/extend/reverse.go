package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/stage"
)

func init() { stage.Register[reverse]("reverse") }

// reverse turns a sequence of ids back to front.
type reverse struct {
	Field string `yaml:"field"`
}

// Bind checks the field, and replaces it with one that is derived from it.
func (r reverse) Bind(ctx context.Context, v *pipe.View) error {
	field, err := v.Field(r.Field)
	if err != nil {
		return err
	}
	if field.Type != pipe.Int32 || !field.Sequence || len(field.Shape) != 0 {
		return fmt.Errorf("field %q is %s, and reverse takes int32[time]: encode it first", r.Field, field.Signature())
	}
	return pipe.Derivation{From: []string{r.Field}, Field: field, Length: pipe.SameLength, Apply: reverseRows, Recipe: "reverse"}.Bind(ctx, v)
}

func reverseRows(in []*pipe.Column, out *pipe.Column, _ *pipe.Rows) error { //nolint:unparam // Apply fixes the signature
	out.Layout()
	for row := range out.Lengths {
		ids := pipe.RowValues[int32](out, row)
		copy(ids, pipe.RowValues[int32](in[0], row))
		slices.Reverse(ids)
	}
	return nil
}
