package pipe

import "github.com/gopipe/gopipe/internal/room"

type shelf = room.Shelf //nolint:unused // embedded under this name, it stays unexported

// Batch holds several examples, a padded column a field. Its memory is reused from read to read;
// the zero value is ready to be read into.
type Batch struct {
	// IDs gives each example's index in the source or dataset that it was read from.
	IDs     []int64
	Tags    Strings
	Columns []Column

	shelf //nolint:unused // package room reaches it through its method
}

// Len returns the number of examples.
func (b *Batch) Len() int { return len(b.IDs) }

// Reset prepares b for the examples ids: no tags yet, and a column a field with every length 1.
// The caller appends a tag an example, sets the Lengths of sequences, and calls each column's Layout.
func (b *Batch) Reset(fields []Field, ids []int64) {
	b.IDs = append(b.IDs[:0], ids...)
	b.Tags.Reset()
	if spare := len(fields) - cap(b.Columns); spare > 0 {
		b.Columns = append(b.Columns[:cap(b.Columns)], make([]Column, spare)...)
	}
	b.Columns = b.Columns[:len(fields)]
	for i := range fields {
		column := &b.Columns[i]
		column.Field = fields[i]
		column.Lengths = column.Lengths[:0]
		for range ids {
			column.Lengths = append(column.Lengths, 1)
		}
	}
}

// Column returns the column of the named field, or nil.
func (b *Batch) Column(field string) *Column {
	for i := range b.Columns {
		if b.Columns[i].Name == field {
			return &b.Columns[i]
		}
	}
	return nil
}
