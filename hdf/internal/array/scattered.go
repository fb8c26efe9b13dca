package array

import (
	"context"
	"math"
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// Scattered reads one field whose examples are each a dataset. It is safe for concurrent use.
type Scattered struct {
	// model is the first dataset that has rows; all others must hold the same kind of values.
	model   *Array
	path    func(id int) string
	lengths []int32
	// offsets locates the numbers that are stored as model's are, in the file itself and in one piece.
	// It is -1 for the other datasets, which are looked up again when they are read.
	offsets  []int64
	sequence bool
}

// Scattered inspects the datasets of one or more examples.
func (f *File) Scattered(ctx context.Context, examples int, path func(id int) string) (*Scattered, error) {
	s := &Scattered{path: path, lengths: make([]int32, examples), offsets: make([]int64, examples)}
	for id := range examples {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		a, err := f.Array(path(id))
		if err != nil {
			return nil, err
		}
		if s.model == nil || s.model.Rows == 0 && a.Rows > 0 {
			s.model = a
		}
		if err := s.checkFits(a); err != nil {
			return nil, err
		}
		s.lengths[id], s.offsets[id] = int32(a.Rows), -1
		s.sequence = s.sequence || !a.Scalar
		t, model := &a.Type, &s.model.Type
		if a.access == throughMapping && a.backing == f.main && !t.IsString() && t.Encoding == model.Encoding && t.Swapped == model.Swapped {
			s.offsets[id] = a.dataset.Offset
		}
	}
	return s, nil
}

func (s *Scattered) checkFits(a *Array) error {
	switch {
	case a.IsList():
		return a.Errorf("it holds variable-length lists: read the file as columns, without `layout`")
	case a.Rows > math.MaxInt32:
		return a.Errorf("it has %d rows, more than a sequence can: split it", a.Rows)
	case a.Rows > 0 && (a.Type.Value != s.model.Type.Value || !slices.Equal(a.Shape, s.model.Shape)):
		got, want := a.Field(""), s.model.Field("")
		got.Sequence, want.Sequence = !a.Scalar, !s.model.Scalar
		return a.Errorf("it is %s, but %s is %s: store all examples alike", got.Signature(), s.model.Path, want.Signature())
	}
	return nil
}

// Field describes the examples.
func (s *Scattered) Field(name string) pipe.Field {
	field := s.model.Field(name)
	field.Sequence = s.sequence
	return field
}

// Lengths returns each example's steps. The caller must not change the result.
func (s *Scattered) Lengths(context.Context) ([]int32, error) { return s.lengths, nil }

// Read fills dst, which Batch.Reset has prepared, with the examples ids.
func (s *Scattered) Read(ctx context.Context, ids []int64, dst *pipe.Column) error {
	for row, id := range ids {
		dst.Lengths[row] = s.lengths[id]
	}
	if err := s.model.layOut(ids, dst); err != nil {
		return err
	}
	return s.model.file.main.mapping.Use(func(file []byte) error {
		for row, id := range ids {
			switch offset := s.offsets[id]; {
			case s.lengths[id] == 0:
			case offset >= 0:
				convert(dst.Row(row), file[offset:][:int(s.lengths[id])*s.model.rowBytes], &s.model.Type)
			default:
				if err := s.readDataset(ctx, id, dst, row); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *Scattered) readDataset(ctx context.Context, id int64, dst *pipe.Column, row int) error {
	a, err := s.model.file.Array(s.path(int(id)))
	if err != nil {
		return err
	}
	if s.checkFits(a) != nil || a.Rows != int64(s.lengths[id]) {
		return a.Errorf("it changed while the file was being read: run again when it is finished")
	}
	if a.Type.IsString() {
		return a.AppendStrings(ctx, &dst.Text)
	}
	out := dst.Row(row)
	return a.eachBlock(ctx, func(stored []byte, _, _ int64) error {
		out = out[convert(out, stored, &a.Type):]
		return nil
	})
}
