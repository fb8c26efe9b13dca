package sources

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// view shows some of a source's fields, perhaps under other names.
type view struct {
	base pipe.Source
	// reader is base, or its projection onto inner.
	reader pipe.Source
	fields []pipe.Field
	// inner gives each field's name in base.
	inner []string
	whole bool
	// identity is asked only when it is needed, since it may have to look at many files.
	identity func() string
}

func newView(base pipe.Source, fields []pipe.Field, inner []string, identity func() string) *view {
	v := &view{base: base, reader: base, fields: fields, inner: inner, identity: identity}
	if projector, ok := base.(pipe.Projector); ok && len(inner) < len(base.Fields()) {
		v.reader = projector.Project(inner)
	}
	v.whole = slices.Equal(inner, gather.Names(v.reader.Fields()))
	return v
}

// narrow returns a view of exactly those of source's fields that keep accepts.
func narrow(source pipe.Source, identity func() string, keep func(name string) bool) *view {
	fields := slices.DeleteFunc(slices.Clone(source.Fields()), func(f pipe.Field) bool { return !keep(f.Name) })
	return newView(source, fields, gather.Names(fields), identity)
}

// project returns a view of exactly those of the named fields that source has.
func project(source pipe.Source, names []string) *view {
	return narrow(source, unidentified, func(name string) bool { return slices.Contains(names, name) })
}

func rename(source pipe.Source, names map[string]string) (*view, error) {
	fields := slices.Clone(source.Fields())
	for _, old := range slices.Sorted(maps.Keys(names)) {
		i, err := gather.Find(source.Fields(), old)
		if err != nil {
			return nil, fmt.Errorf("rename: %w", err)
		}
		fields[i].Name = names[old]
	}
	for i, field := range fields {
		if first, _ := gather.Find(fields, field.Name); first != i {
			return nil, fmt.Errorf("rename: two fields would be called %q: choose another name", field.Name)
		}
	}
	return newView(source, fields, gather.Names(source.Fields()), func() string { return identify(fmt.Sprintf("rename %q", names), source) }), nil
}

func (v *view) Fields() []pipe.Field { return v.fields }
func (v *view) Len() int             { return v.base.Len() }
func (v *view) Close() error         { return v.base.Close() }
func (v *view) Identity() string     { return v.identity() }
func (v *view) Expect(ids []int64)   { expect(v.base, ids) }

func (v *view) Project(names []string) pipe.Source {
	var fields []pipe.Field
	var inner []string
	for i, field := range v.fields {
		if slices.Contains(names, field.Name) {
			fields, inner = append(fields, field), append(inner, v.inner[i])
		}
	}
	return newView(v.base, fields, inner, unidentified)
}

func (v *view) Lengths(ctx context.Context, field string) ([]int32, error) {
	i, err := gather.Find(v.fields, field)
	if err != nil {
		return nil, err
	}
	return v.base.Lengths(ctx, v.inner[i])
}

// innerBatch is what a source that wraps another has that one read into.
type innerBatch struct{ pipe.Batch }

// Reserve implements room.Reserver.
func (b *innerBatch) Reserve(scale room.Scale) { scale.Batch(&b.Batch) }

func (v *view) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	if v.whole {
		if err := v.reader.Read(ctx, ids, dst); err != nil {
			return err
		}
	} else {
		s := room.Take[innerBatch](dst)
		defer room.Put(dst, s)
		all := &s.Batch
		all.Reset(v.reader.Fields(), nil)
		dst.Reset(v.fields, ids)
		// Trading before the read too leaves each column the memory that was sized for it.
		v.trade(dst, all)
		if err := v.reader.Read(ctx, ids, all); err != nil {
			return err
		}
		v.trade(dst, all)
	}
	for i := range dst.Columns {
		dst.Columns[i].Name = v.fields[i].Name
	}
	return nil
}

// trade swaps dst's tags and columns with those that they show of all, which has the reader's fields.
func (v *view) trade(dst, all *pipe.Batch) {
	dst.Tags, all.Tags = all.Tags, dst.Tags
	for i, name := range v.inner {
		from := all.Column(name)
		field := from.Field
		dst.Columns[i], *from = *from, dst.Columns[i]
		from.Field = field
	}
}

func expect(source pipe.Source, ids []int64) {
	if lookahead, ok := source.(pipe.Lookahead); ok {
		lookahead.Expect(ids)
	}
}

// looksAhead sees through views, so that no announcement is built for a source that would drop it.
func looksAhead(source pipe.Source) bool {
	if v, ok := source.(*view); ok {
		return looksAhead(v.base)
	}
	_, ok := source.(pipe.Lookahead)
	return ok
}
