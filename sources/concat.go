package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// Concat returns the examples of parts, one part after the other, and closes them when it is closed.
//
// The parts must have the same fields, in any order, with the same shapes and vocabularies.
// Numbers widen where nothing is lost, and a single value passes as a sequence of one.
func Concat(parts ...pipe.Source) (pipe.Source, error) {
	return join(context.Background(), parts, numbered(len(parts)), nil)
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("source %d", i+1)
	}
	return names
}

type concatenation struct {
	parts  []pipe.Source
	ends   []int64
	fields []pipe.Field
	// alike marks the parts whose batches need no conversion.
	alike []bool

	mu      sync.Mutex
	lengths map[string][]int32
}

func concatenate(ctx context.Context, parts []pipe.Source, names []string) (*concatenation, error) {
	if len(parts) == 0 {
		return nil, errors.New("the list of sources is empty: name at least one")
	}
	for i, part := range parts {
		if err := needIndex(part, names[i]); err != nil {
			return nil, err
		}
	}
	parts, err := refitAll(ctx, parts)
	if err != nil {
		return nil, err
	}
	fields, err := commonFields(parts, names)
	if err != nil {
		return nil, err
	}
	return newConcatenation(parts, fields), nil
}

func newConcatenation(parts []pipe.Source, fields []pipe.Field) *concatenation {
	c := &concatenation{parts: slices.Clone(parts), fields: fields, lengths: map[string][]int32{}}
	total := int64(0)
	for _, part := range parts {
		total += int64(part.Len())
		c.ends = append(c.ends, total)
		c.alike = append(c.alike, slices.EqualFunc(fields, part.Fields(), func(a, b pipe.Field) bool {
			return a.Name == b.Name && a.Type == b.Type
		}))
	}
	return c
}

func (c *concatenation) Fields() []pipe.Field { return c.fields }
func (c *concatenation) Len() int             { return int(c.ends[len(c.ends)-1]) }
func (c *concatenation) Close() error         { return closeAll(c.parts) }
func (c *concatenation) Identity() string     { return identify("concat", c.parts...) }

func (c *concatenation) Project(names []string) pipe.Source {
	parts := make([]pipe.Source, len(c.parts))
	for i, part := range c.parts {
		parts[i] = project(part, names)
	}
	return newConcatenation(parts, slices.DeleteFunc(slices.Clone(c.fields), func(f pipe.Field) bool { return !slices.Contains(names, f.Name) }))
}

// locate returns the part that holds an example, and its index there.
func (c *concatenation) locate(id int64) (part int, local int64) {
	part, _ = slices.BinarySearch(c.ends, id+1)
	if part > 0 {
		id -= c.ends[part-1]
	}
	return part, id
}

func (c *concatenation) Lengths(ctx context.Context, field string) ([]int32, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if all, ok := c.lengths[field]; ok {
		return all, nil
	}
	if _, err := gather.Find(c.fields, field); err != nil {
		return nil, err
	}
	all := make([]int32, 0, c.Len())
	for _, part := range c.parts {
		if part.Len() == 0 {
			continue
		}
		if i, _ := gather.Find(part.Fields(), field); !part.Fields()[i].Sequence {
			all = append(all, gather.Ones(part.Len())...)
			continue
		}
		lengths, err := part.Lengths(ctx, field)
		if err != nil {
			return nil, err
		}
		all = append(all, lengths...)
	}
	c.lengths[field] = all
	return all, nil
}

// Expect implements pipe.Lookahead.
func (c *concatenation) Expect(ids []int64) {
	counts := make([]int, len(c.parts)+1)
	for _, id := range ids {
		part, _ := c.locate(id)
		counts[part]++
	}
	shares := make([][]int64, len(c.parts))
	for i, part := range c.parts {
		if looksAhead(part) {
			shares[i] = make([]int64, 0, counts[i])
		}
	}
	for _, id := range ids {
		if part, local := c.locate(id); id >= 0 && part < len(c.parts) && shares[part] != nil {
			shares[part] = append(shares[part], local)
		}
	}
	for i, part := range c.parts {
		expect(part, shares[i])
	}
}

type concatScratch struct {
	wanted  []wantedRow
	locals  []int64
	batches []*pipe.Batch
	picks   []gather.Pick
}

// Reserve implements room.Reserver.
func (s *concatScratch) Reserve(scale room.Scale) {
	s.wanted, s.locals, s.picks = room.For(s.wanted, scale.Rows), room.For(s.locals, scale.Rows), room.For(s.picks, scale.Rows)
	for _, batch := range s.batches {
		scale.Batch(batch)
	}
}

type wantedRow struct {
	row, part int
	local     int64
}

func (c *concatenation) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	if err := gather.CheckIDs(ids, c.Len()); err != nil {
		return err
	}
	s := room.Take[concatScratch](dst)
	defer room.Put(dst, s)
	s.wanted = s.wanted[:0]
	for row, id := range ids {
		part, local := c.locate(id)
		s.wanted = append(s.wanted, wantedRow{row, part, local})
	}
	slices.SortStableFunc(s.wanted, func(a, b wantedRow) int { return a.part - b.part })
	s.picks = slices.Grow(s.picks[:0], len(ids))[:len(ids)]
	for rest, used := s.wanted, 0; len(rest) > 0; used++ {
		if used == len(s.batches) {
			s.batches = append(s.batches, new(pipe.Batch))
		}
		part, batch := rest[0].part, s.batches[used]
		for s.locals = s.locals[:0]; len(rest) > 0 && rest[0].part == part; rest = rest[1:] {
			s.picks[rest[0].row] = gather.Pick{Batch: batch, Row: len(s.locals)}
			s.locals = append(s.locals, rest[0].local)
		}
		if len(s.locals) == len(ids) && c.alike[part] {
			return c.readDirectly(ctx, c.parts[part], s.locals, ids, dst)
		}
		if err := c.parts[part].Read(ctx, s.locals, batch); err != nil {
			return err
		}
	}
	gather.Rows(dst, c.fields, ids, s.picks)
	return nil
}

// readDirectly saves a copy where one part holds the whole batch.
func (c *concatenation) readDirectly(ctx context.Context, part pipe.Source, locals, ids []int64, dst *pipe.Batch) error {
	if err := part.Read(ctx, locals, dst); err != nil {
		return err
	}
	copy(dst.IDs, ids)
	for i := range dst.Columns {
		dst.Columns[i].Field = c.fields[i]
	}
	return nil
}
