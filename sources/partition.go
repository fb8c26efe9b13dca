package sources

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// partition is a column that Spark, pandas or polars has moved into a folder's name, as KEY=VALUE.
type partition struct{ key, value string }

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

func partitionOf(folder string) (p partition, ok bool) {
	p.key, p.value, ok = strings.Cut(folder, "=")
	if value, err := url.PathUnescape(p.value); err == nil {
		p.value = value
	}
	return p, ok && p.key != ""
}

// storedColumns returns those of columns that the file itself must have.
func storedColumns(columns []string, partitions []partition) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return slices.ContainsFunc(partitions, func(p partition) bool { return p.key == column })
	})
}

// partitioned is a file with its partitions put back, as text fields after its own.
type partitioned struct {
	pipe.Source
	partitions []partition
	fields     []pipe.Field
}

func withPartitions(source pipe.Source, partitions []partition) pipe.Source {
	p := &partitioned{Source: source, fields: slices.Clone(source.Fields())}
	for _, part := range partitions {
		if !slices.Contains(gather.Names(p.fields), part.key) {
			p.partitions, p.fields = append(p.partitions, part), append(p.fields, pipe.Field{Name: part.key, Type: pipe.String})
		}
	}
	if len(p.partitions) == 0 {
		return source
	}
	return p
}

func (p *partitioned) Fields() []pipe.Field { return p.fields }
func (p *partitioned) Expect(ids []int64)   { expect(p.Source, ids) }

func (p *partitioned) Project(names []string) pipe.Source {
	return withPartitions(project(p.Source, names), p.partitions)
}

func (p *partitioned) Lengths(ctx context.Context, field string) ([]int32, error) {
	if slices.ContainsFunc(p.partitions, func(part partition) bool { return part.key == field }) {
		return gather.Ones(p.Len()), nil
	}
	return p.Source.Lengths(ctx, field)
}

func (p *partitioned) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	s := room.Take[innerBatch](dst)
	defer room.Put(dst, s)
	stored := &s.Batch
	dst.Reset(p.fields, ids)
	gather.LendColumns(stored, dst, p.Source.Fields())
	dst.Tags, stored.Tags = stored.Tags, dst.Tags
	if err := p.Source.Read(ctx, ids, stored); err != nil {
		return err
	}
	dst.Tags, stored.Tags = stored.Tags, dst.Tags
	gather.TakeColumns(dst, stored)
	for _, part := range p.partitions {
		column := dst.Column(part.key)
		column.Layout()
		for row := range ids {
			if part.value == nullPartition {
				column.Text.Append(nil)
				column.Nulls = append(column.Nulls, pipe.Null{Row: row, Value: pipe.WholeRow})
			} else {
				column.Text.AppendString(part.value)
			}
		}
	}
	return nil
}
