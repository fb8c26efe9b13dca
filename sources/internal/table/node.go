package table

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

type kind uint8

const (
	// These lead from a position to one position of the child.
	member kind = iota
	dictionary
	runs
	// These lead to a range of the child.
	list
	listView
	fixedList
	// These are values, or for a field of bytes a last axis.
	numbers
	halves
	bits
	varBytes
	viewBytes
	printed
	uuids
	nothing
)

// node is one level of a leaf in one record batch. It reads Arrow's buffers in place, with every
// access bounds-checked, so a damaged file panics (which guard reports) and never reads astray.
type node struct {
	kind           kind
	offset, length int
	// width is the bytes of a number or an offset, or the length of a fixed list.
	width                       int
	valid, data, offsets, sizes []byte
	child                       *node
	array                       arrow.Array
}

// bind returns the nodes that lead from a column to l's values.
func (l *leaf) bind(column arrow.Array) *node { return l.bindData(column.Data(), l.members) }

func (l *leaf) bindData(data arrow.ArrayData, members []int) *node {
	n := &node{offset: data.Offset(), length: data.Len()}
	buffer := func(i int) []byte {
		if buffers := data.Buffers(); i < len(buffers) && buffers[i] != nil {
			return slices.Clip(buffers[i].Bytes())
		}
		return nil
	}
	if data.NullN() != 0 {
		n.valid = buffer(0)
	}
	t := data.DataType()
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	if id := t.ID(); id == arrow.LARGE_LIST || id == arrow.LARGE_LIST_VIEW || id == arrow.LARGE_STRING || id == arrow.LARGE_BINARY {
		n.width = 8
	} else {
		n.width = 4
	}
	switch t := t.(type) {
	case *arrow.StructType:
		n.kind, n.child = member, l.bindData(data.Children()[members[0]], members[1:])
	case *arrow.DictionaryType:
		n.kind, n.data, n.child = dictionary, buffer(1), l.bindData(data.Dictionary(), members)
		n.width = t.IndexType.(arrow.FixedWidthDataType).Bytes()
	case *arrow.RunEndEncodedType:
		n.kind, n.array, n.child = runs, array.MakeFromData(data), l.bindData(data.Children()[1], members)
	case *arrow.FixedSizeListType:
		n.kind, n.width, n.child = fixedList, int(t.Len()), l.bindData(data.Children()[0], members)
	case *arrow.ListViewType, *arrow.LargeListViewType:
		n.kind, n.offsets, n.sizes, n.child = listView, buffer(1), buffer(2), l.bindData(data.Children()[0], members)
	case arrow.ListLikeType:
		n.kind, n.offsets, n.child = list, buffer(1), l.bindData(data.Children()[0], members)
	case *arrow.FixedSizeBinaryType:
		if n.kind, n.width, n.data = uuids, t.ByteWidth, buffer(1); !l.isUUID {
			n.kind, n.child = fixedList, bytesNode(n.data)
		}
	case *arrow.StringType, *arrow.LargeStringType, *arrow.BinaryType, *arrow.LargeBinaryType:
		n.kind, n.offsets, n.data = varBytes, buffer(1), buffer(2)
	case arrow.BinaryViewDataType:
		n.kind, n.data = viewBytes, buffer(1)
		n.array = array.MakeFromData(array.NewData(t, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()))
	default:
		n.bindValues(data, t, buffer(1), l.asText)
	}
	return n
}

func (n *node) bindValues(data arrow.ArrayData, t arrow.DataType, values []byte, asText bool) {
	switch n.data = values; {
	case t.ID() == arrow.NULL:
		n.kind = nothing
	case t.ID() == arrow.BOOL:
		n.kind = bits
	case t.ID() == arrow.FLOAT16:
		n.kind = halves
	case asText:
		n.kind, n.array = printed, array.MakeFromData(data)
	default:
		n.kind, n.width = numbers, t.(arrow.FixedWidthDataType).Bytes()
	}
}

func bytesNode(data []byte) *node {
	return &node{kind: numbers, width: 1, length: len(data), data: data}
}

func (n *node) check(start, end int) {
	if start < 0 || end < start || end > n.length {
		panic(fmt.Sprintf("it refers to the values %d to %d of %d", start, end, n.length))
	}
}

func (n *node) isNull(i int) bool {
	return n.kind == nothing || n.valid != nil && bitutil.BitIsNotSet(n.valid, n.offset+i)
}

// integer returns entry i of a buffer of offsets or indices. Negative ones come out too large.
func (n *node) integer(buffer []byte, i int) int {
	switch at := buffer[(n.offset+i)*n.width:]; n.width {
	case 1:
		return int(at[0])
	case 2:
		return int(binary.NativeEndian.Uint16(at))
	case 4:
		return int(binary.NativeEndian.Uint32(at))
	default:
		return int(binary.NativeEndian.Uint64(at))
	}
}

// resolve follows structs and dictionaries from position i. It returns nil for a missing value.
func (n *node) resolve(i int) (*node, int) {
	for {
		if n.check(i, i+1); n.isNull(i) {
			return nil, 0
		}
		switch n.kind {
		case member:
			i += n.offset
		case dictionary:
			i = n.integer(n.data, i)
		case runs:
			i = n.array.(*array.RunEndEncoded).GetPhysicalIndex(i)
		default:
			return n, i
		}
		n = n.child
	}
}

// span returns the child's range for the list at i.
func (n *node) span(i int) (start, end int) {
	switch n.kind {
	case list:
		start, end = n.integer(n.offsets, i), n.integer(n.offsets, i+1)
	case listView:
		start = n.integer(n.offsets, i)
		end = start + n.integer(n.sizes, i)
	default:
		start, end = (n.offset+i)*n.width, (n.offset+i+1)*n.width
	}
	n.child.check(start, end)
	return start, end
}

// bytes returns the string or binary value at i.
func (n *node) bytes(i int) []byte {
	if n.kind == varBytes {
		return n.data[n.integer(n.offsets, i):n.integer(n.offsets, i+1)]
	}
	const viewSize, inlineSize = 16, 12
	view := n.data[(n.offset+i)*viewSize:][:viewSize]
	size := int(binary.NativeEndian.Uint32(view))
	if size <= inlineSize {
		return view[4 : 4+size]
	}
	buffer := n.array.Data().Buffers()[2+int(binary.NativeEndian.Uint32(view[8:]))]
	return slices.Clip(buffer.Bytes())[binary.NativeEndian.Uint32(view[12:]):][:size]
}

// count returns the length of the list or binary value at i.
func (n *node) count(i int) int {
	if n.child == nil {
		return len(n.bytes(i))
	}
	start, end := n.span(i)
	return end - start
}
