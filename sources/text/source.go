package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// none stands for a position or token that does not exist.
const none = -1

// reader is one arrangement of text. Calls of next, from one goroutine, come before all others.
type reader interface {
	// next checks and learns from what lies at a position. It returns where the example
	// starts, or none if there is only something to skip, and where to go on.
	next(data []byte, at int) (start, next int, err error)
	// columns describes what the examples so far hold.
	columns() []column
	// fill reads columns of the examples at starts into dst. It is safe for concurrent use.
	fill(data []byte, starts []int, columns []column, dst []*pipe.Column) error
}

type column struct {
	pipe.Field
	// index locates a table's column, and path a value in JSON.
	index int
	path  []step
	// problem says why the column cannot be read.
	problem error
}

// index appends the starts of the examples in data from a position on, and returns where it stopped:
// at the end, or, if more text is to come, at a record that is not complete yet.
func index(ctx context.Context, r reader, data []byte, at int, more bool, starts []int) ([]int, int, error) {
	for n := 0; at < len(data); n++ {
		if n%(1<<16) == 0 && ctx.Err() != nil {
			return nil, 0, ctx.Err()
		}
		start, next, err := r.next(data, at)
		if err != nil {
			if more && isUnfinished(err) {
				break
			}
			return nil, 0, err
		}
		if at = next; start != none {
			starts = append(starts, start)
		}
	}
	if objects, ok := r.(*jsonReader); ok && !more {
		return starts, at, objects.finish(at)
	}
	return starts, at, nil
}

// selection is the columns to read: the fields, and after them the tags if tagged.
type selection struct {
	columns []column
	fields  []pipe.Field
	tagged  bool
}

func selectColumns(name string, all []column, options sources.Options) (s selection, err error) {
	var names []string
	var tag []column
	seen := map[string]bool{}
	for _, c := range all {
		names = append(names, c.Name)
		isTag := options.Tag != "" && c.Name == options.Tag
		switch {
		case !isTag && !gather.Selected(options.Columns, c.Name):
			continue
		case c.problem != nil:
			return s, c.problem
		case seen[c.Name]:
			return s, fmt.Errorf("%s: two columns are called %q: rename one", name, c.Name)
		case isTag:
			tag, s.tagged, err = append(tag, c), true, gather.CheckTagField(&c.Field)
		default:
			s.columns, s.fields = append(s.columns, c), append(s.fields, c.Field)
		}
		seen[c.Name] = true
	}
	if options.Tag != "" && !s.tagged {
		err = gather.NoColumn("tag", options.Tag, names)
	}
	if err = cmp.Or(err, gather.CheckSelection(options.Columns, names)); err != nil {
		return s, fmt.Errorf("%s: %w", name, err)
	}
	s.columns = append(s.columns, tag...)
	return s, nil
}

type scratch struct {
	starts  []int
	columns []*pipe.Column
	tags    pipe.Batch
}

// Reserve implements room.Reserver.
func (s *scratch) Reserve(scale room.Scale) {
	s.starts = room.For(s.starts, scale.Rows)
	scale.Batch(&s.tags)
}

// read fills dst, which has been reset for its examples, from the records at work.starts.
func (s *selection) read(r reader, data []byte, firstRow int64, work *scratch, dst *pipe.Batch) error {
	work.columns = work.columns[:0]
	for i := range dst.Columns {
		work.columns = append(work.columns, &dst.Columns[i])
	}
	if s.tagged {
		work.tags.Reset([]pipe.Field{s.columns[len(s.fields)].Field}, dst.IDs)
		work.columns = append(work.columns, &work.tags.Columns[0])
	}
	if len(s.columns) > 0 {
		if err := r.fill(data, work.starts, s.columns, work.columns); err != nil {
			return err
		}
	}
	if !s.tagged {
		gather.RowTags(dst, firstRow)
	} else if err := gather.ColumnTags(dst, &work.tags.Columns[0]); err != nil {
		return faultf(work.starts[dst.Tags.Len()], "%v", err)
	}
	return nil
}

// source is some columns of a file.
type source struct {
	*file
	selection
}

func (s *source) Fields() []pipe.Field { return s.fields }
func (s *source) Len() int             { return len(s.starts) }
func (s *source) Close() error         { return s.content.Close() }

func (s *source) Project(names []string) pipe.Source {
	narrowed := &source{file: s.file, selection: selection{tagged: s.tagged}}
	for i, field := range s.fields {
		if slices.Contains(names, field.Name) {
			narrowed.columns, narrowed.fields = append(narrowed.columns, s.columns[i]), append(narrowed.fields, field)
		}
	}
	narrowed.columns = append(narrowed.columns, s.columns[len(s.fields):]...)
	return narrowed
}

func (s *source) Lengths(ctx context.Context, field string) ([]int32, error) {
	i, err := gather.Find(s.fields, field)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	if !s.fields[i].Sequence {
		return gather.Ones(s.Len()), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if lengths, ok := s.lengths[field]; ok {
		return lengths, nil
	}
	lengths := make([]int32, 0, s.Len())
	err = gather.Each(ctx, s.Project([]string{field}), func(batch *pipe.Batch) error {
		lengths = append(lengths, batch.Columns[0].Lengths...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.lengths[field] = lengths
	return lengths, nil
}

func (s *source) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	if err := errors.Join(ctx.Err(), gather.CheckIDs(ids, s.Len())); err != nil {
		return err
	}
	work := room.Take[scratch](dst)
	defer room.Put(dst, work)
	work.starts = work.starts[:0]
	for _, id := range ids {
		work.starts = append(work.starts, s.starts[id])
	}
	dst.Reset(s.fields, ids)
	return s.content.Use(func(data []byte) error {
		if err := s.read(s.reader, data[:s.size], s.firstRow, work, dst); err != nil {
			return s.place(err, s.name, data, 0)
		}
		return nil
	})
}
