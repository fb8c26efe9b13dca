package sources

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strconv"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

// tagHash stands for a tag, so that matching holds 16 bytes an example however long tags are.
type tagHash struct {
	high uint64
	low  uint32
}

type taggedRow struct {
	high uint64
	low  uint32
	row  int32
}

var tagSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func hashTag(tag []byte) tagHash {
	return tagHash{maphash.Bytes(tagSeeds[0], tag), uint32(maphash.Bytes(tagSeeds[1], tag))}
}

func (r taggedRow) compare(h tagHash) int {
	return cmp.Or(cmp.Compare(r.high, h.high), cmp.Compare(r.low, h.low))
}

// eachTag visits the tags in order, and reports whether they are merely the row numbers.
func eachTag(ctx context.Context, source pipe.Source, visit func(row int64, tag []byte) error) (numbered bool, err error) {
	var digits []byte
	offset, numbered := int64(0), true
	err = gather.Each(ctx, project(source, nil), func(batch *pipe.Batch) error {
		for i, row := range batch.IDs {
			tag := batch.Tags.Bytes(i)
			if row == 0 {
				offset, _ = strconv.ParseInt(string(tag), 10, 64)
			}
			digits = strconv.AppendInt(digits[:0], offset+row, 10)
			numbered = numbered && string(digits) == string(tag)
			if err := visit(row, tag); err != nil {
				return err
			}
		}
		return nil
	})
	return numbered, err
}

// matchTags returns where other holds each of lead's tags, or nil if that is always the same row.
func matchTags(ctx context.Context, lead, other pipe.Source, leadName, otherName string) ([]int32, error) {
	if other.Len() > math.MaxInt32 {
		return nil, fmt.Errorf("%s has too many examples to zip: zip its files one by one", otherName)
	}
	index := make([]taggedRow, 0, other.Len())
	otherNumbered, err := eachTag(ctx, other, func(row int64, tag []byte) error {
		hash := hashTag(tag)
		index = append(index, taggedRow{hash.high, hash.low, int32(row)})
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(index, func(a, b taggedRow) int { return cmp.Or(a.compare(tagHash{b.high, b.low}), cmp.Compare(a.row, b.row)) })

	rows, aligned := make([]int32, lead.Len()), true
	leadNumbered, err := eachTag(ctx, lead, func(row int64, tag []byte) error {
		hash := hashTag(tag)
		i, found := slices.BinarySearchFunc(index, hash, taggedRow.compare)
		switch {
		case !found && otherNumbered:
			return fmt.Errorf("%s has the tag %q, but the %d tags of %s are row numbers: name each source's column of tags with `tag`, or make the lengths agree",
				leadName, tag, other.Len(), otherName)
		case !found:
			return fmt.Errorf("%s lacks the tag %q of %s: put the source with the fewest examples first, or check each source's `tag`", otherName, tag, leadName)
		case i+1 < len(index) && index[i+1].compare(hash) == 0:
			return fmt.Errorf("%s has the tag %q twice, in rows %d and %d: zip needs each tag once", otherName, tag, index[i].row, index[i+1].row)
		}
		rows[row] = index[i].row
		aligned = aligned && int64(rows[row]) == row
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case leadNumbered && otherNumbered && lead.Len() != other.Len():
		return nil, fmt.Errorf("%s has %d examples and %s has %d, and both are tagged by row number: name their columns of tags with `tag`, or make the lengths agree",
			leadName, lead.Len(), otherName, other.Len())
	case aligned:
		return nil, nil
	}
	return rows, nil
}
