package hdf

import (
	"context"
	"slices"

	"github.com/gopipe/gopipe/hdf/internal/array"
	"github.com/gopipe/gopipe/internal/blocks"
	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
)

// reader gives one field of a source's examples.
type reader interface {
	Lengths(ctx context.Context) ([]int32, error)
	// Read fills a column that Batch.Reset has prepared.
	Read(ctx context.Context, ids []int64, dst *pipe.Column) error
}

// source is one file in any layout.
type source struct {
	file     *array.File
	examples int
	fields   []pipe.Field
	readers  []reader
	tags     tagReader
	// cache is nil where all data is mapped.
	cache *blocks.Cache
}

func (s *source) Fields() []pipe.Field { return s.fields }
func (s *source) Len() int             { return s.examples }

func (s *source) Lengths(ctx context.Context, field string) ([]int32, error) {
	i, err := s.find(field)
	if err != nil {
		return nil, err
	}
	if !s.fields[i].Sequence {
		return slices.Repeat([]int32{1}, s.examples), nil
	}
	return s.readers[i].Lengths(ctx)
}

func (s *source) find(field string) (int, error) {
	var names []string
	for i := range s.fields {
		if names = append(names, s.fields[i].Name); names[i] == field {
			return i, nil
		}
	}
	return 0, s.file.Errorf("", "there is no field %q: %s", field, suggest.Fix(field, names))
}

func (s *source) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, id := range ids {
		if id < 0 || id >= int64(s.examples) {
			return s.file.Errorf("", "example %d is outside its %d examples", id, s.examples)
		}
	}
	dst.Reset(s.fields, ids)
	if err := s.tags(ctx, ids, &dst.Tags); err != nil {
		return err
	}
	for i, values := range s.readers {
		if err := values.Read(ctx, ids, &dst.Columns[i]); err != nil {
			return err
		}
	}
	if s.cache != nil {
		s.cache.Done(ids)
	}
	return nil
}

// Expect implements pipe.Lookahead.
func (s *source) Expect(ids []int64) {
	if s.cache != nil {
		s.cache.Expect(ids)
	}
}

// Project implements pipe.Projector.
func (s *source) Project(fields []string) pipe.Source {
	projected := *s
	projected.fields, projected.readers = nil, nil
	for i, field := range s.fields {
		if slices.Contains(fields, field.Name) {
			projected.fields, projected.readers = append(projected.fields, field), append(projected.readers, s.readers[i])
		}
	}
	return &projected
}

func (s *source) Close() error {
	if s.cache != nil {
		s.cache.Close()
	}
	return s.file.Close()
}
