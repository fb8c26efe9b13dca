package gather

import (
	"sort"

	"github.com/gopipe/gopipe/pipe"
)

// Pick is one row of a batch.
type Pick struct {
	Batch *pipe.Batch
	Row   int
}

// Rows fills dst with the picked rows. Their batches have all the fields, in any order,
// each of the field's type or one that widens to it.
func Rows(dst *pipe.Batch, fields []pipe.Field, ids []int64, picks []Pick) {
	dst.Reset(fields, ids)
	for _, pick := range picks {
		dst.Tags.Append(pick.Batch.Tags.Bytes(pick.Row))
	}
	for i := range dst.Columns {
		column := &dst.Columns[i]
		for row, pick := range picks {
			column.Lengths[row] = pick.Batch.Column(column.Name).Lengths[pick.Row]
		}
		column.Layout()
		for row, pick := range picks {
			copyRow(column, row, pick.Batch.Column(column.Name), pick.Row)
		}
	}
}

func copyRow(dst *pipe.Column, row int, src *pipe.Column, from int) {
	switch dst.Type {
	case pipe.String:
		for j := range int(src.Lengths[from]) * src.StepSize() {
			dst.Text.Append(src.TextAt(from, j))
		}
	case src.Type:
		copy(dst.Row(row), src.Row(from))
	default:
		widenRow(dst, row, src, from)
	}
	for _, null := range NullsOf(src, from) {
		dst.Nulls = append(dst.Nulls, pipe.Null{Row: row, Value: null.Value})
	}
}

// NullsOf returns the nulls in one row.
func NullsOf(c *pipe.Column, row int) []pipe.Null {
	if len(c.Nulls) == 0 {
		return nil
	}
	first := sort.Search(len(c.Nulls), func(i int) bool { return c.Nulls[i].Row >= row })
	end := sort.Search(len(c.Nulls), func(i int) bool { return c.Nulls[i].Row > row })
	return c.Nulls[first:end]
}

// TakeColumns moves the columns that both batches have from src to dst. They trade memory, so nothing is copied.
func TakeColumns(dst, src *pipe.Batch) {
	for i := range src.Columns {
		from := &src.Columns[i]
		if to := dst.Column(from.Name); to != nil {
			*to, *from = *from, *to
		}
	}
}

// LendColumns has a read of fields into inner use the memory of dst's columns of the same names,
// which TakeColumns then brings back. So each column keeps the memory that was sized for it.
func LendColumns(inner, dst *pipe.Batch, fields []pipe.Field) {
	inner.Reset(fields, nil)
	for i := range fields {
		if own := dst.Column(fields[i].Name); own != nil {
			lent := &inner.Columns[i]
			*own, *lent = *lent, *own
			own.Field = lent.Field
		}
	}
}
