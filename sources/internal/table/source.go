package table

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	"github.com/gopipe/gopipe/sources/internal/cell"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// table is an open file. Its projections share it.
type table struct {
	File
	options sources.Options
	// leaves holds the fields, and after them the tags' column if there is one.
	leaves []*leaf
	ends   []int64
	reader interface {
		// read fills each of columns from the leaf of the same place in wanted.
		read(ctx context.Context, ids []int64, wanted []int, columns []*pipe.Column, s *scratch) error
		expect(ids []int64)
		close()
	}

	mu      sync.Mutex
	lengths map[string][]int32
}

// Source is some fields of a table.
type Source struct {
	*table
	fields []pipe.Field
	// wanted gives the leaf of each field, and then that of the tags if there is one.
	wanted []int
}

// Open makes a source of file, and closes the file if that fails.
func Open(ctx context.Context, file File, options sources.Options) (*Source, error) {
	s := &Source{table: &table{File: file, options: options, lengths: map[string][]int32{}}}
	if err := s.describe(ctx); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if file.InPlace != nil {
		s.reader = &inPlace{table: s.table}
	} else {
		s.reader = newDecoded(s.table)
	}
	return s, nil
}

func (s *Source) describe(ctx context.Context) error {
	total := int64(0)
	for _, rows := range s.Rows {
		if total += rows; rows < 0 || rows > math.MaxUint32 || total > math.MaxUint32 {
			return Corrupt(s.Path, fmt.Sprintf("it claims a batch of %d rows", rows))
		}
		s.ends = append(s.ends, total)
	}
	leaves, tag, err := flatten(s.Schema, s.options)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	if s.leaves = leaves; tag != nil {
		s.leaves = append(s.leaves, tag)
	}
	for i, l := range s.leaves {
		if err := s.learnShape(ctx, l); err != nil {
			return err
		}
		if s.wanted = append(s.wanted, i); l != tag {
			s.fields = append(s.fields, l.Field)
		} else if err := l.checkTag(); err != nil {
			return fmt.Errorf("%s: %w", s.Path, err)
		}
	}
	return nil
}

// checkTag takes binary values as text, since some writers do not mark their strings.
func (l *leaf) checkTag() error {
	if l.isBinary && l.Sequence && len(l.axes) == 0 {
		l.Type, l.Sequence = pipe.String, false
	}
	return gather.CheckTagField(&l.Field)
}

var errEnough = errors.New("enough rows")

// learnShape reads as many rows as it takes to see the inner lengths of nested lists.
func (t *table) learnShape(ctx context.Context, l *leaf) error {
	if slices.Contains(l.axes, unknown) {
		err := t.eachRow(ctx, l, func(root *node, row int, _ int64) error {
			if l.measure(root, row) {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
	}
	if err := l.settle(t.options.Limits.Sequence); err != nil {
		return fmt.Errorf("%s: %w", t.Path, err)
	}
	return nil
}

func (t *table) eachRow(ctx context.Context, l *leaf, visit func(root *node, row int, id int64) error) error {
	for batch := range t.Rows {
		err := t.scan(ctx, batch, []int{l.column}, func(arrays []arrow.Array, first int64) error {
			root := l.bind(arrays[0])
			for row := range arrays[0].Len() {
				if err := visit(root, row, first+int64(row)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// scan is File.Scan with the id of each run's first row, and a check that the rows are all there.
func (t *table) scan(ctx context.Context, batch int, columns []int, visit func(arrays []arrow.Array, first int64) error) error {
	next, end := t.ends[batch]-t.Rows[batch], t.ends[batch]
	if next == end {
		return nil
	}
	miscount := func() error {
		return Corrupt(t.Path, fmt.Sprintf("batch %d does not hold the %d rows that it claims", batch, t.Rows[batch]))
	}
	err := t.Scan(ctx, batch, columns, func(arrays []arrow.Array) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		first, rows := next, arrays[0].Len()
		if next += int64(rows); next > end || slices.ContainsFunc(arrays, func(a arrow.Array) bool { return a.Len() != rows }) {
			return miscount()
		}
		return Guard(t.Path, func() error { return visit(arrays, first) })
	})
	if err == nil && next != end {
		return miscount()
	}
	return err
}

// locate returns the batch that holds an example, and its row there.
func (t *table) locate(id int64) (batch, row int) {
	batch, _ = slices.BinarySearch(t.ends, id+1)
	return batch, int(id - t.ends[batch] + t.Rows[batch])
}

func (t *table) badRow(id int64, l *leaf, err error) error {
	return fmt.Errorf("%s: row %d of column %q %w", t.Path, id, l.Name, err)
}

// Fields implements pipe.Source.
func (s *Source) Fields() []pipe.Field { return s.fields }

// Len implements pipe.Source.
func (t *table) Len() int {
	if len(t.ends) == 0 {
		return 0
	}
	return int(t.ends[len(t.ends)-1])
}

// Expect implements pipe.Lookahead.
func (s *Source) Expect(ids []int64) { s.reader.expect(ids) }

// Close implements pipe.Source.
func (s *Source) Close() error {
	s.reader.close()
	return s.File.Close()
}

// Project implements pipe.Projector.
func (s *Source) Project(names []string) pipe.Source {
	narrowed := &Source{table: s.table}
	for i, field := range s.fields {
		if slices.Contains(names, field.Name) {
			narrowed.fields, narrowed.wanted = append(narrowed.fields, field), append(narrowed.wanted, s.wanted[i])
		}
	}
	narrowed.wanted = append(narrowed.wanted, s.wanted[len(s.fields):]...)
	return narrowed
}

// Lengths implements pipe.Source.
func (s *Source) Lengths(ctx context.Context, field string) ([]int32, error) {
	i, err := gather.Find(s.fields, field)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	l := s.leaves[s.wanted[i]]
	if !l.Sequence {
		return gather.Ones(s.Len()), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if lengths, ok := s.lengths[field]; ok {
		return lengths, nil
	}
	// The count of rows is only a claim until they have been seen.
	lengths := make([]int32, 0, min(s.Len(), 1<<24))
	err = s.eachRow(ctx, l, func(root *node, row int, id int64) error {
		steps, err := l.steps(root, row, s.options.Limits.Sequence)
		if err != nil {
			return s.badRow(id, l, err)
		}
		lengths = append(lengths, int32(steps))
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.lengths[field] = lengths
	return lengths, nil
}

// scratch is the memory of one Read.
type scratch struct {
	tags    pipe.Batch
	columns []*pipe.Column
	places  []place
	values  cell.Values
	pieces  [][]byte
	cells   []cell.Cell
	copied  []byte
}

// Reserve implements room.Reserver.
func (s *scratch) Reserve(scale room.Scale) {
	s.places, s.pieces, s.cells = room.For(s.places, scale.Rows), room.For(s.pieces, scale.Rows), room.For(s.cells, scale.Rows)
	s.copied = room.Longer(s.copied, max(scale.Content, scale.PerRow))
	scale.Batch(&s.tags)
}

// Read implements pipe.Source.
func (s *Source) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	if err := errors.Join(ctx.Err(), gather.CheckIDs(ids, s.Len())); err != nil {
		return err
	}
	work := room.Take[scratch](dst)
	defer room.Put(dst, work)
	dst.Reset(s.fields, ids)
	work.columns = work.columns[:0]
	for i := range dst.Columns {
		work.columns = append(work.columns, &dst.Columns[i])
	}
	tagged := len(s.wanted) > len(s.fields)
	if tagged {
		work.tags.Reset([]pipe.Field{s.leaves[len(s.leaves)-1].Field}, ids)
		work.columns = append(work.columns, &work.tags.Columns[0])
	}
	if err := s.reader.read(ctx, ids, s.wanted, work.columns, work); err != nil {
		return err
	}
	if !tagged {
		gather.RowTags(dst, s.options.FirstRow)
	} else if err := gather.ColumnTags(dst, &work.tags.Columns[0]); err != nil {
		return fmt.Errorf("%s: %w", s.Path, err)
	}
	return nil
}
