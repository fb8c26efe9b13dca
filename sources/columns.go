package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// selectColumns applies Options.Columns to a source whose format has not done so itself.
func selectColumns(source pipe.Source, path string, options Options) (pipe.Source, error) {
	if len(options.Columns) == 0 {
		return source, nil
	}
	all := source.Fields()
	if err := gather.CheckSelection(options.Columns, append(gather.Names(all), options.Tag)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), source.Close())
	}
	fields := slices.DeleteFunc(slices.Clone(all), func(f pipe.Field) bool { return !gather.Selected(options.Columns, f.Name) })
	if len(fields) == len(all) {
		return source, nil
	}
	return &selection{Source: source, fields: fields}, nil
}

var batches = sync.Pool{New: func() any { return new(pipe.Batch) }}

type selection struct {
	pipe.Source
	fields []pipe.Field
}

func (s *selection) Fields() []pipe.Field { return s.fields }
func (s *selection) Expect(ids []int64)   { expect(s.Source, ids) }

func (s *selection) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	whole := batches.Get().(*pipe.Batch)
	defer batches.Put(whole)
	if err := s.Source.Read(ctx, ids, whole); err != nil {
		return err
	}
	dst.Reset(s.fields, ids)
	dst.Tags, whole.Tags = whole.Tags, dst.Tags
	gather.TakeColumns(dst, whole)
	return nil
}
