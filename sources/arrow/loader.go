package arrow

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/gopipe/gopipe/sources/internal/table"
)

// loader loads record batches by number from a mapping. One goroutine uses it at a time.
type loader struct {
	*layout
	data []byte

	file   *ipc.FileReader
	stream *ipc.Reader
	// seen counts the dictionary messages that stream has taken.
	seen int
}

func newLoader(layout *layout, data []byte) (*loader, error) {
	l := &loader{layout: layout, data: data}
	return l, l.start()
}

func (l *loader) start() (err error) {
	options := []ipc.Option{
		ipc.WithAllocator(&table.Allocator{Limit: l.limits.Chunk}),
		ipc.WithEnsureNativeEndian(true),
		ipc.WithBodySizeLimit(0), // the layout has checked every size against the file
		ipc.WithMetadataSizeLimit(0),
	}
	if l.isStream {
		l.seen = 0
		l.stream, err = ipc.NewReaderFromMessageReader(&messageList{l.data, []message{l.layout.schema}}, options...)
	} else {
		l.file, err = ipc.NewMappedFileReader(l.data, options...)
	}
	if err != nil {
		return table.Corrupt(l.path, err)
	}
	return nil
}

func (l *loader) schema() *arrow.Schema {
	if l.isStream {
		return l.stream.Schema()
	}
	return l.file.Schema()
}

// load returns a record batch that is never released, and so stays valid as long as the mapping.
func (l *loader) load(index int) (record arrow.RecordBatch, err error) {
	if l.isStream {
		record, err = l.loadFromStream(l.batches[index])
	} else {
		record, err = l.file.RecordBatchAt(index)
	}
	if err != nil {
		return nil, table.Corrupt(l.path, err)
	}
	return record, nil
}

// loadFromStream replays the dictionaries up to b, since a stream may replace or extend them between batches.
func (l *loader) loadFromStream(b batch) (arrow.RecordBatch, error) {
	if b.dictionaries < l.seen {
		if err := l.start(); err != nil {
			return nil, err
		}
	}
	messages := slices.Concat(l.dictionaries[l.seen:b.dictionaries], []message{b.message})
	l.seen = b.dictionaries
	if err := l.stream.ContinueFromMessageReader(&messageList{l.data, messages}); err != nil {
		return nil, err
	}
	record, err := l.stream.Read()
	if err != nil {
		return nil, err
	}
	record.Retain()
	// Makes the reader let go of the record, which an idle loader would keep in memory.
	return record, l.stream.ContinueFromMessageReader(&messageList{})
}

// messageList is an ipc.MessageReader that copies nothing.
type messageList struct {
	data     []byte
	messages []message
}

func (*messageList) Retain()  {}
func (*messageList) Release() {}

func (r *messageList) Message() (*ipc.Message, error) {
	if len(r.messages) == 0 {
		return nil, io.EOF
	}
	m := r.messages[0]
	r.messages = r.messages[1:]
	return ipc.NewMessage(memory.NewBufferBytes(r.data[m.start:m.body:m.body]), memory.NewBufferBytes(r.data[m.body:m.end:m.end])), nil
}
