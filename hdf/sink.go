package hdf

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/gopipe/gopipe/hdf/internal/array"
	"github.com/gopipe/gopipe/hdf/internal/h5"
	"github.com/gopipe/gopipe/hdf/internal/output"
	"github.com/gopipe/gopipe/pipe"
)

type sink struct {
	path    string
	file    *output.File
	columns []sinkColumn
	lengths *output.Dataset
	tags    *output.Names
	scratch []byte
	// err is the first failure, after which the file is incomplete and must not be committed.
	err error
}

type sinkColumn struct {
	field   pipe.Field
	key     returnnKey
	dataset *output.Dataset
	// largest is the largest id so far of a field whose classes must be counted.
	largest int64
}

// counts reports whether RETURNN will want a number of classes that the field does not state.
func (c *sinkColumn) counts() bool {
	return holdsIDs(&c.field) && c.field.Classes == 0 && len(c.field.Labels) == 0
}

func (s *sink) Write(ctx context.Context, b *pipe.Batch) error {
	if s.err == nil {
		s.err = ctx.Err()
	}
	if s.err == nil {
		s.err = s.write(b)
	}
	return s.err
}

const nulInText = "holds a NUL character, which HDF5's strings cannot: remove it, or write Arrow"

func (s *sink) write(b *pipe.Batch) error {
	if b.Tags.Len() != b.Len() {
		return fmt.Errorf("cannot write %s: a batch of %d examples has %d tags: give each one", s.path, b.Len(), b.Tags.Len())
	}
	for row := range b.Len() {
		if bytes.IndexByte(b.Tags.Bytes(row), 0) >= 0 {
			return fmt.Errorf("cannot write %s: the tag %q %s", s.path, b.Tags.At(row), nulInText)
		}
		if err := s.tags.Append(b.Tags.Bytes(row)); err != nil {
			return err
		}
	}
	const lengthBytes = 4
	table := make([]byte, b.Len()*len(s.columns)*lengthBytes)
	for i := range s.columns {
		c := &s.columns[i]
		column := b.Column(c.field.Name)
		if column == nil || column.Type != c.field.Type || !slices.Equal(column.Shape, c.field.Shape) {
			return fmt.Errorf("cannot write %s: a batch lacks the field %q as %s: give every batch the same fields", s.path, c.field.Name, c.field.Signature())
		}
		if err := s.writeColumn(c, column, &b.Tags); err != nil {
			return err
		}
		for row, n := range column.Lengths {
			binary.NativeEndian.PutUint32(table[(row*len(s.columns)+i)*lengthBytes:], uint32(n))
		}
	}
	return s.lengths.Append(b.Len(), table)
}

func (s *sink) writeColumn(c *sinkColumn, column *pipe.Column, tags *pipe.Strings) error {
	refuse := func(row int, cause string) error {
		return fmt.Errorf("cannot write %s: the field %q of example %q %s", s.path, c.field.Name, tags.At(row), cause)
	}
	if len(column.Nulls) > 0 {
		return refuse(column.Nulls[0].Row, "holds a null, which RETURNN's layout cannot: skip such examples, drop the field, or write Arrow")
	}
	counts := c.counts()
	for row, steps := range column.Lengths {
		var data []byte
		if c.field.Type == pipe.String {
			data = s.scratch[:0]
			for j := range int(steps) * c.field.StepSize() {
				if bytes.IndexByte(column.TextAt(row, j), 0) >= 0 {
					return refuse(row, nulInText)
				}
				data = append(append(data, column.TextAt(row, j)...), 0)
			}
			s.scratch = data
		} else {
			data = column.Row(row)
		}
		for i := 0; counts && i < int(steps); i++ {
			c.largest = max(c.largest, array.IntegerAt(data, i, c.field.Type))
		}
		if err := c.dataset.Append(int(steps), data); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) Commit() error {
	if s.err != nil {
		return s.err
	}
	if s.err = s.commit(); s.err != nil {
		return s.err
	}
	s.err = s.closed()
	return nil
}

func (s *sink) commit() error {
	if err := s.file.Finish(); err != nil {
		return err
	}
	if err := s.tags.Store(tagsPath); err != nil {
		return err
	}
	for i := range s.columns {
		if err := s.describe(&s.columns[i]); err != nil {
			return err
		}
	}
	if err := s.file.Do(func(scope *h5.Scope, root h5.ID) { scope.SetInts(root, versionName, formatVersion) }); err != nil {
		return err
	}
	return s.file.Commit()
}

// describe stores what is known of a field beside its values.
func (s *sink) describe(c *sinkColumn) error {
	field := &c.field
	if len(field.Labels) > 0 {
		labels := s.file.Names()
		for _, label := range field.Labels {
			if err := labels.Append([]byte(label)); err != nil {
				return err
			}
		}
		if err := labels.Store(c.key.labelsPath); err != nil {
			return err
		}
	}
	return s.file.Do(func(scope *h5.Scope, root h5.ID) {
		if c.key == inputKey {
			scope.SetInts(root, inputSizeName, c.dimension())
		} else {
			scope.SetInts(scope.Open(root, targetSizePath), field.Name, c.dimension(), int64(1+len(field.Shape)))
		}
		dataset := scope.Open(root, c.key.path)
		if c.counts() {
			scope.SetInts(dataset, countedName, 1)
		}
		if field.Split != "" {
			scope.SetString(dataset, splitName, string(field.Split))
		}
		if field.SampleRate != 0 {
			scope.SetInts(dataset, sampleRateName, int64(field.SampleRate))
		}
	})
}

// dimension returns what RETURNN calls so: the classes of ids, else the size of the last axis.
func (c *sinkColumn) dimension() int64 {
	switch {
	case len(c.field.Shape) > 0:
		return int64(c.field.Shape[len(c.field.Shape)-1])
	case c.counts():
		return min(c.largest, math.MaxInt64-1) + 1
	case holdsIDs(&c.field):
		return int64(max(c.field.Classes, len(c.field.Labels)))
	default:
		return 1
	}
}

func (s *sink) Close() error {
	if s.err == nil {
		s.err = s.closed()
	}
	return s.file.Close()
}

func (s *sink) closed() error { return fmt.Errorf("cannot write %s: %w", s.path, fs.ErrClosed) }
