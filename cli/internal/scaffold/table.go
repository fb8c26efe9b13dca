package scaffold

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strconv"

	"github.com/klauspost/compress/gzip"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

const batchRows = 4096

// convert writes an embedded, gzipped TSV table in the format that target's extension names.
func convert(ctx context.Context, table []byte, target string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(table))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		return err
	}
	lines := bytes.Split(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"))
	var fields []pipe.Field
	for name := range bytes.SplitSeq(lines[0], []byte("\t")) {
		fields = append(fields, pipe.Field{Name: string(name), Type: pipe.String})
	}
	sink, err := sources.Create(target, fields, sources.WriteOptions{})
	if err != nil {
		return err
	}
	defer sink.Close()
	var (
		batch pipe.Batch
		first int64
	)
	for rows := range slices.Chunk(lines[1:], batchRows) {
		fill(&batch, fields, first, rows)
		if err := sink.Write(ctx, &batch); err != nil {
			return err
		}
		first += int64(len(rows))
	}
	return sink.Commit()
}

func fill(batch *pipe.Batch, fields []pipe.Field, first int64, rows [][]byte) {
	ids := make([]int64, len(rows))
	for i := range ids {
		ids[i] = first + int64(i)
	}
	batch.Reset(fields, ids)
	for i := range batch.Columns {
		batch.Columns[i].Layout()
	}
	for i, row := range rows {
		batch.Tags.AppendString(strconv.FormatInt(ids[i], 10))
		for j := range batch.Columns {
			var value []byte
			value, row, _ = bytes.Cut(row, []byte("\t"))
			batch.Columns[j].Text.Append(value)
		}
	}
}
