package parquet

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"

	"github.com/apache/thrift/lib/go/thrift"
)

// The numbers of two fields of Parquet's PageHeader.
const (
	storedSizeField = 3
	checksumField   = 4
)

// verify checks the pages of one column of a row group against their checksums, which the decoder ignores.
func (f *file) verify(ctx context.Context, data []byte, group, column int) error {
	metadata := f.reader.ParquetReader().MetaData().RowGroup(group)
	for leaf := range f.leaves[column] {
		chunk, err := metadata.ColumnChunk(leaf)
		if err != nil {
			return err
		}
		start, size := chunk.DataPageOffset(), chunk.TotalCompressedSize()
		if dictionary := chunk.DictionaryPageOffset(); chunk.HasDictionaryPage() && dictionary > 0 {
			start = min(start, dictionary)
		}
		if start < 0 || size < 0 || size > int64(len(data))-start {
			return fmt.Errorf("column %s of row group %d lies outside the file", chunk.PathInSchema(), group)
		}
		if !pagesAreSound(ctx, data[start:start+size]) {
			return fmt.Errorf("a page of column %s in row group %d fails its checksum", chunk.PathInSchema(), group)
		}
	}
	return nil
}

// pagesAreSound stops at the first page without a checksum, and leaves a broken header for the decoder to report.
func pagesAreSound(ctx context.Context, pages []byte) bool {
	rest := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(pages)}
	protocol := thrift.NewTCompactProtocolConf(rest, &thrift.TConfiguration{MaxMessageSize: int32(min(len(pages), thrift.DEFAULT_MAX_MESSAGE_SIZE))})
	for rest.Len() > 0 {
		numbers, err := readHeader(ctx, protocol)
		size := int(numbers[storedSizeField])
		checksum, present := numbers[checksumField]
		if err != nil || !present || size < 0 || size > rest.Len() {
			break
		}
		if crc32.ChecksumIEEE(rest.Next(size)) != uint32(checksum) {
			return false
		}
	}
	return true
}

// readHeader returns the 32-bit fields of a page's header by their numbers.
func readHeader(ctx context.Context, protocol thrift.TProtocol) (map[int16]int32, error) {
	numbers := map[int16]int32{}
	_, err := protocol.ReadStructBegin(ctx)
	for err == nil {
		var kind thrift.TType
		var id int16
		switch _, kind, id, err = protocol.ReadFieldBegin(ctx); {
		case err != nil:
		case kind == thrift.STOP:
			return numbers, protocol.ReadStructEnd(ctx)
		case kind == thrift.I32:
			numbers[id], err = protocol.ReadI32(ctx)
		default:
			err = protocol.Skip(ctx, kind)
		}
	}
	return nil, err
}
