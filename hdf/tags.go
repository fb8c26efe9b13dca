package hdf

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"
	"sync"

	"github.com/gopipe/gopipe/hdf/internal/array"
	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
)

// tagReader appends the tags of the examples ids to dst.
type tagReader func(ctx context.Context, ids []int64, dst *pipe.Strings) error

// rowTags numbers the examples from first.
func rowTags(first int64) tagReader {
	return func(_ context.Context, ids []int64, dst *pipe.Strings) error {
		var digits [20]byte
		for _, id := range ids {
			dst.Append(strconv.AppendInt(digits[:0], first+id, 10))
		}
		return nil
	}
}

func listedTags(tags *pipe.Strings) tagReader {
	return func(_ context.Context, ids []int64, dst *pipe.Strings) error {
		for _, id := range ids {
			dst.Append(tags.Bytes(int(id)))
		}
		return nil
	}
}

// storedTags reads a dataset that holds a tag an example.
func (o *opening) storedTags(a *array.Array) (tagReader, error) {
	field := a.Field(a.Path)
	switch {
	case a.Scalar || a.Rows != int64(o.examples):
		return nil, a.Errorf("it holds %d tags, but %s has %d sequences: write the file again", a.Rows, lengthsPath, o.examples)
	case a.IsList() || !canTag(field):
		return nil, a.Errorf("it holds %s: store a string a sequence", field.Signature())
	case field.Type == pipe.String:
		return o.column(a, nil).AppendText, nil
	default:
		return fieldTags(field, o.column(a, nil)), nil
	}
}

func canTag(field pipe.Field) bool {
	return field.StepSize() == 1 && (field.Type == pipe.String || field.Type.IsInteger())
}

// takeTags turns the field that Options.Tag names into the tags.
func (o *opening) takeTags(ctx context.Context) error {
	name := o.options.Tag
	if name == "" {
		return nil
	}
	i := slices.IndexFunc(o.fields, func(field pipe.Field) bool { return field.Name == name })
	if i < 0 {
		return o.file.Errorf("", "there is no column %q to take the tags from: %s", name, suggest.Fix(name, o.seen))
	}
	field, single := o.fields[i], true
	if field.Sequence {
		lengths, err := o.readers[i].Lengths(ctx)
		if err != nil {
			return err
		}
		single = !slices.ContainsFunc(lengths, func(n int32) bool { return n != 1 })
	}
	if !single || !canTag(field) {
		return o.file.Errorf("", "the column %q is %s: take the tags from one with a string or an integer an example", name, field.Signature())
	}
	o.tags = fieldTags(field, o.readers[i])
	o.fields, o.readers = slices.Delete(o.fields, i, i+1), slices.Delete(o.readers, i, i+1)
	return nil
}

var tagBatches = sync.Pool{New: func() any { return new(pipe.Batch) }}

// fieldTags reads tags from a field of one string or integer an example.
func fieldTags(field pipe.Field, values reader) tagReader {
	fields := []pipe.Field{field}
	return func(ctx context.Context, ids []int64, dst *pipe.Strings) error {
		batch := tagBatches.Get().(*pipe.Batch)
		defer tagBatches.Put(batch)
		batch.Reset(fields, ids)
		column := &batch.Columns[0]
		if err := values.Read(ctx, ids, column); err != nil {
			return err
		}
		var digits [20]byte
		for row := range ids {
			switch field.Type {
			case pipe.String:
				dst.Append(column.TextAt(row, 0))
			case pipe.Uint64:
				dst.Append(strconv.AppendUint(digits[:0], binary.NativeEndian.Uint64(column.Row(row)), 10))
			default:
				dst.Append(strconv.AppendInt(digits[:0], array.IntegerAt(column.Row(row), 0, field.Type), 10))
			}
		}
		return nil
	}
}
