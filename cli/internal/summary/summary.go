// Package summary measures what a source holds, in memory that does not grow with its examples.
package summary

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gopipe/gopipe/pipe"
)

// Summary describes the examples added so far.
type Summary struct {
	Examples int64
	Fields   []*Field
	tags     *digest
}

// Field describes the values of one field.
type Field struct {
	pipe.Field
	// Missing counts nulls, and NonFinite NaN and infinities. Neither is part of Range.
	Missing, NonFinite int64

	steps, characters Histogram
	numbers           extent
	content           *digest
}

// New returns the summary of no examples.
func New(fields []pipe.Field) *Summary {
	s := &Summary{tags: newDigest()}
	for _, field := range fields {
		f := &Field{Field: field, steps: Histogram{}, characters: Histogram{}, numbers: extentOf(field.Type), content: newDigest()}
		f.content.add(fmt.Append(nil, field.Type, field.Shape))
		s.Fields = append(s.Fields, f)
	}
	return s
}

// Add takes the next examples.
func (s *Summary) Add(batch *pipe.Batch) {
	s.Examples += int64(batch.Len())
	for row := range batch.Len() {
		s.tags.add(batch.Tags.Bytes(row))
	}
	for i, field := range s.Fields {
		nulls := batch.Columns[i].Nulls
		for row := range batch.Len() {
			n := 0
			for n < len(nulls) && nulls[n].Row == row {
				n++
			}
			field.addRow(&batch.Columns[i], row, nulls[:n])
			nulls = nulls[n:]
		}
	}
}

func (f *Field) addRow(column *pipe.Column, row int, nulls []pipe.Null) {
	f.Missing += int64(len(nulls))
	f.content.addNumber(len(nulls))
	for _, null := range nulls {
		f.content.addNumber(null.Value)
	}
	if len(nulls) > 0 && nulls[0].Value == pipe.WholeRow {
		return
	}
	steps := int(column.Lengths[row])
	f.content.addNumber(steps)
	if f.Sequence {
		f.steps[steps]++
	}
	if f.Type != pipe.String {
		f.content.add(column.Row(row))
		f.NonFinite += f.numbers.add(column, row, nulls)
		return
	}
	for j := range steps * f.StepSize() {
		f.content.add(column.TextAt(row, j))
	}
	if steps*f.StepSize() == 1 {
		f.characters[utf8.RuneCount(column.TextAt(row, 0))]++
	}
}

// Lengths counts characters where every example has a single string, and otherwise a sequence's steps.
func (f *Field) Lengths() (lengths Histogram, unit string) {
	if len(f.characters) > 0 && (!f.Sequence || len(f.steps) == 1) {
		return f.characters, "characters"
	}
	return f.steps, "steps"
}

// Range returns the least and the greatest finite value as "a to b", or "" if there is none.
func (f *Field) Range() string { return f.numbers.String() }

// Checksum covers the field's type, step shape and values in order, but not its name.
func (f *Field) Checksum() string { return f.content.sum() }

// Checksum covers the tags and every field with its name. It does not depend on the file's format,
// the order of its fields, or whether a single value is stored as a sequence of one.
func (s *Summary) Checksum() string {
	all := newDigest()
	all.add([]byte(s.tags.sum()))
	byName := func(a, b *Field) int { return strings.Compare(a.Name, b.Name) }
	for _, field := range slices.SortedFunc(slices.Values(s.Fields), byName) {
		all.add([]byte(field.Name))
		all.add([]byte(field.Checksum()))
	}
	return all.sum()
}

// digest hashes a series of items so that their boundaries count.
type digest struct {
	hash   hash.Hash
	buffer *bufio.Writer
}

func newDigest() *digest {
	h := sha256.New()
	return &digest{h, bufio.NewWriter(h)}
}

func (d *digest) addNumber(n int) {
	_, _ = d.buffer.Write(binary.AppendVarint(d.buffer.AvailableBuffer(), int64(n)))
}

func (d *digest) add(item []byte) {
	d.addNumber(len(item))
	_, _ = d.buffer.Write(item)
}

func (d *digest) sum() string {
	d.buffer.Flush()
	return hex.EncodeToString(d.hash.Sum(nil)[:16])
}
