package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/gopipe/gopipe/internal/mapped"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
	"github.com/gopipe/gopipe/sources/internal/table"
)

const (
	magic = "PAR1"
	// A row group is decoded in runs of about so many bytes, and at most so many rows.
	runBytes = 2 << 20
	runRows  = 4096
)

func init() {
	sources.Register(sources.Format{
		Name:    "parquet",
		Version: func() string { return "Arrow for Go " + arrow.PkgVersion },
		Match:   match,
		Open:    open,
	})
}

// match tells Parquet from a text that begins with the same letters.
func match(_ string, head []byte) bool {
	return bytes.HasPrefix(head, []byte(magic)) && (len(head) == len(magic) || head[len(magic)] == 0x15 || bytes.IndexByte(head, 0) >= 0)
}

type file struct {
	path    string
	mapping *mapped.File
	reader  *pqarrow.FileReader
	// leaves gives each column's leaf columns.
	leaves []map[int]bool
	// sizes estimates the decoded bytes of each row group's columns.
	sizes [][]int64
}

func open(ctx context.Context, path string, options sources.Options) (pipe.Source, error) {
	mapping, err := mapped.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, mapping: mapping}
	described := table.File{Path: path, Columnar: true, Size: f.size, Scan: f.scan, Close: mapping.Close}
	err = f.guard(func(data []byte) error {
		if len(data) < 3*len(magic) || !bytes.HasSuffix(data, []byte(magic)) {
			return fmt.Errorf("%s is truncated (its footer is missing): copy it again, or close its writer first", path)
		}
		if err := f.describe(&described, options.Limits); err != nil {
			return table.Corrupt(path, err)
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, mapping.Close())
	}
	source, err := table.Open(ctx, described, options)
	if err != nil {
		return nil, err
	}
	return source, nil
}

// guard runs work so that a panic becomes an error, and a file that has shrunk is reported as that.
func (f *file) guard(work func(data []byte) error) error {
	return f.mapping.Use(func(data []byte) error {
		return table.Guard(f.path, func() error { return work(data) })
	})
}

func (f *file) describe(described *table.File, limits sources.Limits) error {
	allocator := &table.Allocator{Limit: limits.Chunk}
	properties := parquet.NewReaderProperties(allocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10
	properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = int64(limits.Chunk), int64(limits.Chunk)
	reader, err := pqfile.NewParquetReader(io.NewSectionReader(f.mapping, 0, f.mapping.Size()), pqfile.WithReadProps(properties))
	if err != nil {
		return err
	}
	// Reading in parallel would start goroutines whose panics nothing could catch.
	if f.reader, err = pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{Parallel: false}, allocator); err != nil {
		return err
	}
	var fields []arrow.Field
	for _, column := range f.reader.Manifest.Fields {
		retype(&column, reader.MetaData().Schema)
		fields, f.leaves = append(fields, *column.Field), append(f.leaves, addLeaves(map[int]bool{}, column))
	}
	metadata := reader.MetaData()
	pairs := arrow.NewMetadata(metadata.KeyValueMetadata().Keys(), metadata.KeyValueMetadata().Values())
	if origin := f.reader.Manifest.OriginSchema; origin != nil && origin.HasMetadata() {
		pairs = origin.Metadata()
	}
	described.Schema = arrow.NewSchema(fields, &pairs)
	total := int64(0)
	for group := range reader.NumRowGroups() {
		rows := metadata.RowGroup(group).NumRows()
		described.Rows, total = append(described.Rows, rows), total+rows
		if err := f.measure(reader, group); err != nil {
			return err
		}
	}
	if total != reader.NumRows() {
		return fmt.Errorf("it claims %d rows, but its row groups hold %d", reader.NumRows(), total)
	}
	return nil
}

func addLeaves(leaves map[int]bool, field pqarrow.SchemaField) map[int]bool {
	if len(field.Children) == 0 && field.IsLeaf() {
		leaves[field.ColIndex] = true
	}
	for _, child := range field.Children {
		addLeaves(leaves, child)
	}
	return leaves
}

var valueBytes = map[parquet.Type]int64{
	parquet.Types.Boolean: 1, parquet.Types.Int32: 4, parquet.Types.Int64: 8, parquet.Types.Float: 4, parquet.Types.Double: 8,
}

func (f *file) measure(reader *pqfile.Reader, group int) error {
	metadata := reader.MetaData().RowGroup(group)
	sizes := make([]int64, len(f.leaves))
	for column, leaves := range f.leaves {
		for leaf := range leaves {
			chunk, err := metadata.ColumnChunk(leaf)
			if err != nil {
				return err
			}
			// A dictionary can make the stored size far smaller than the values.
			sizes[column] += max(chunk.TotalUncompressedSize(), chunk.NumValues()*valueBytes[chunk.Type()], 0)
		}
	}
	f.sizes = append(f.sizes, sizes)
	return nil
}

func (f *file) size(group int, columns []int) (total int64) {
	for _, column := range columns {
		total += f.sizes[group][column]
	}
	return total
}

// scan decodes one column, which is all that a columnar file is asked for.
func (f *file) scan(ctx context.Context, group int, columns []int, visit func([]arrow.Array) error) error {
	return f.guard(func(data []byte) error {
		if err := f.verify(ctx, data, group, columns[0]); err != nil {
			return table.Corrupt(f.path, err)
		}
		reader, err := f.reader.GetFieldReader(ctx, columns[0], f.leaves[columns[0]], []int{group})
		if err != nil {
			return table.Corrupt(f.path, err)
		}
		defer reader.Release()
		rows := f.reader.ParquetReader().MetaData().RowGroup(group).NumRows()
		run := min(max(runBytes/(f.size(group, columns)/rows+1), 1), runRows)
		for ; rows > 0; rows -= run {
			decoded, err := reader.NextBatch(min(run, rows))
			if err != nil {
				return table.Corrupt(f.path, err)
			}
			if decoded.Len() == 0 {
				return nil // the caller counts the rows
			}
			for _, chunk := range decoded.Chunks() {
				if err := visit([]arrow.Array{chunk}); err != nil {
					return err
				}
			}
			decoded.Release()
		}
		return nil
	})
}
