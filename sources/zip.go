package sources

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// Zip joins the fields of examples that have the same tag, and closes the parts when it is closed.
// The first part gives the examples and their order. Every other must hold each of those tags once, and may hold more.
func Zip(ctx context.Context, parts ...pipe.Source) (pipe.Source, error) {
	return zip(ctx, parts, numbered(len(parts)))
}

type zipped struct {
	parts []pipe.Source
	names []string
	// rows gives, for each part, where it holds each example. It is nil where that is the example's own index.
	rows   [][]int32
	fields []pipe.Field

	mu      sync.Mutex
	lengths map[string][]int32
}

func zip(ctx context.Context, parts []pipe.Source, names []string) (pipe.Source, error) {
	if len(parts) == 0 {
		return nil, errors.New("zip has no sources: name at least two")
	}
	z := &zipped{parts: slices.Clone(parts), names: names, rows: make([][]int32, len(parts)), lengths: map[string][]int32{}}
	for p, part := range parts {
		if _, ok := part.(pipe.Weighted); ok {
			return nil, fmt.Errorf("%s is a mix inside a zip: zip the sources first, then mix the zips", names[p])
		}
		if err := needIndex(part, names[p]); err != nil {
			return nil, err
		}
		for _, field := range part.Fields() {
			if q, ok := z.owner(field.Name); ok && q < p {
				return nil, fmt.Errorf("%s and %s both have a field %q: give one of them `rename: {%[3]s: NEW}`, or leave it out with `columns`",
					names[q], names[p], field.Name)
			}
			z.fields = append(z.fields, field)
		}
	}
	for p := 1; p < len(parts); p++ {
		var err error
		if z.rows[p], err = matchTags(ctx, parts[0], parts[p], names[0], names[p]); err != nil {
			return nil, err
		}
	}
	return z, nil
}

func (z *zipped) Fields() []pipe.Field { return z.fields }
func (z *zipped) Len() int             { return z.parts[0].Len() }
func (z *zipped) Close() error         { return closeAll(z.parts) }
func (z *zipped) Identity() string     { return identify("zip", z.parts...) }

func (z *zipped) owner(field string) (int, bool) {
	p := slices.IndexFunc(z.parts, func(part pipe.Source) bool { return slices.Contains(gather.Names(part.Fields()), field) })
	return p, p >= 0
}

func (z *zipped) Project(fields []string) pipe.Source {
	narrowed := &zipped{lengths: map[string][]int32{}}
	for p, part := range z.parts {
		if part := project(part, fields); p == 0 || len(part.fields) > 0 {
			narrowed.parts = append(narrowed.parts, part)
			narrowed.names = append(narrowed.names, z.names[p])
			narrowed.rows = append(narrowed.rows, z.rows[p])
			narrowed.fields = append(narrowed.fields, part.fields...)
		}
	}
	return narrowed
}

// translate returns where part p holds the examples ids, using spare's memory if it must.
func (z *zipped) translate(p int, ids, spare []int64) []int64 {
	if z.rows[p] == nil {
		return ids
	}
	spare = slices.Grow(spare[:0], len(ids))
	for _, id := range ids {
		if id >= 0 && id < int64(z.Len()) {
			spare = append(spare, int64(z.rows[p][id]))
		}
	}
	return spare
}

func (z *zipped) Expect(ids []int64) {
	for p, part := range z.parts {
		if looksAhead(part) {
			expect(part, z.translate(p, ids, nil))
		}
	}
}

func (z *zipped) Lengths(ctx context.Context, field string) ([]int32, error) {
	if _, err := gather.Find(z.fields, field); err != nil {
		return nil, err
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if lengths, ok := z.lengths[field]; ok {
		return lengths, nil
	}
	p, _ := z.owner(field)
	own, err := z.parts[p].Lengths(ctx, field)
	if err != nil {
		return nil, err
	}
	if z.rows[p] == nil {
		return own[:z.Len()], nil
	}
	lengths := make([]int32, z.Len())
	for i, row := range z.rows[p] {
		lengths[i] = own[row]
	}
	z.lengths[field] = lengths
	return lengths, nil
}

type zipScratch struct {
	batch pipe.Batch
	ids   []int64
}

// Reserve implements room.Reserver.
func (s *zipScratch) Reserve(scale room.Scale) {
	s.ids = room.For(s.ids, scale.Rows)
	scale.Batch(&s.batch)
}

func (z *zipped) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	if err := gather.CheckIDs(ids, z.Len()); err != nil {
		return err
	}
	s := room.Take[zipScratch](dst)
	defer room.Put(dst, s)
	s.ids = slices.Grow(s.ids[:0], len(ids))
	dst.Reset(z.fields, ids)
	for p, part := range z.parts {
		gather.LendColumns(&s.batch, dst, part.Fields())
		if err := part.Read(ctx, z.translate(p, ids, s.ids), &s.batch); err != nil {
			return err
		}
		for row := range ids {
			if tag := s.batch.Tags.Bytes(row); p == 0 {
				dst.Tags.Append(tag)
			} else if !bytes.Equal(tag, dst.Tags.Bytes(row)) {
				return fmt.Errorf("%s no longer holds the tag %q where it did: run again", z.names[p], dst.Tags.Bytes(row))
			}
		}
		gather.TakeColumns(dst, &s.batch)
	}
	return nil
}
