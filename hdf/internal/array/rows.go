package array

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/gopipe/gopipe/hdf/internal/h5"
	"github.com/gopipe/gopipe/pipe"
)

// readStored fills dst with the stored bytes of n rows; first is the first row of a block.
// For Variable elements it may fail with errUnwritten.
func (a *Array) readStored(dst []byte, first, n int64) error {
	switch a.access {
	case throughMapping:
		return a.backing.mapping.Use(func(file []byte) error {
			copy(dst, file[a.dataset.Offset+first*int64(a.rowBytes):])
			return nil
		})
	case throughChunks:
		if err := a.readChunks(dst, first, n); !errors.Is(err, errUnwritten) {
			return err
		}
	}
	if a.Type.Variable {
		return errUnwritten
	}
	return a.inLibrary(first, n, func(s *h5.Scope, dataset h5.ID) { s.ReadRows(dataset, &a.Type, first, n, dst) })
}

// eachBlock passes the stored bytes of all rows to use, a block at a time.
// They are nil for Variable elements that only libhdf5 can read.
func (a *Array) eachBlock(ctx context.Context, use func(stored []byte, first, n int64) error) error {
	var buffer []byte
	for first := int64(0); first < a.Rows; first += a.blockRows {
		n := min(a.blockRows, a.Rows-first)
		buffer = slices.Grow(buffer[:0], int(n)*a.rowBytes)[:int(n)*a.rowBytes]
		stored := buffer
		if err := a.readStored(stored, first, n); errors.Is(err, errUnwritten) {
			stored = nil
		} else if err != nil {
			return err
		}
		if err := errors.Join(use(stored, first, n), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// eachElement passes the stored bytes of each string or list of n rows to use, which must copy what it keeps.
// The rows' stored bytes are given, or nil as for eachBlock; file is the content of the backing.
func (a *Array) eachElement(file, stored []byte, first, n int64, use func([]byte)) error {
	if stored == nil && a.Type.Variable {
		return a.inLibrary(first, n, func(s *h5.Scope, dataset h5.ID) { s.ReadVariable(dataset, &a.Type, first, n, use) })
	}
	return a.eachStoredElement(file, stored, use)
}

func (a *Array) eachStoredElement(file, stored []byte, use func([]byte)) error {
	if !a.Type.Variable {
		for ; len(stored) > 0; stored = stored[a.Type.Size:] {
			use(a.Type.Unpad(stored[:a.Type.Size]))
		}
		return nil
	}
	for ; len(stored) > 0; stored = stored[referenceBytes:] {
		if size := referencedLength(stored) * int64(a.Type.Size); size > int64(a.file.limits.Sequence) {
			return a.tooLarge("one value", size, "sequence", a.file.limits.Sequence)
		}
		object, err := a.heap.object(file, stored, a.Type.Size)
		if err != nil {
			return a.file.corrupt(a.Path, err)
		}
		use(object)
	}
	return nil
}

// AppendStrings appends all strings of the array to dst.
func (a *Array) AppendStrings(ctx context.Context, dst *pipe.Strings) error {
	if !a.Type.IsString() {
		return a.Errorf("it holds %v values: store strings there", a.Type.Value)
	}
	if err := a.checkSize(); err != nil {
		return err
	}
	return a.eachBlock(ctx, func(stored []byte, first, n int64) error {
		return a.backing.mapping.Use(func(file []byte) error { return a.eachElement(file, stored, first, n, dst.Append) })
	})
}

// EachInteger passes all values of the array to use, some whole rows at a time.
func (a *Array) EachInteger(ctx context.Context, use func([]int64) error) error {
	if !a.Type.Value.IsInteger() || a.Type.Variable {
		return a.Errorf("it holds %v values: store plain integers there", a.Type.Value)
	}
	var values []int64
	return a.eachBlock(ctx, func(stored []byte, _, _ int64) error {
		if !isReady(&a.Type) {
			convert(stored, stored, &a.Type)
		}
		values = slices.Grow(values[:0], len(stored)/a.Type.Size)[:len(stored)/a.Type.Size]
		if a.Type.Value == pipe.Int32 { // Nearly all lengths are.
			for i := range values {
				values[i] = int64(int32(binary.NativeEndian.Uint32(stored[4*i:])))
			}
			return use(values)
		}
		for i := range values {
			values[i] = IntegerAt(stored, i, a.Type.Value)
		}
		return use(values)
	})
}

// checkSize refuses an array that is too large to be held whole.
func (a *Array) checkSize() error {
	if size := a.Rows * int64(max(a.rowBytes, 1)); size > int64(a.file.limits.Chunk) {
		return a.tooLarge("it is read whole and", size, "chunk", a.file.limits.Chunk)
	}
	return nil
}

// IsBlankFrom reports whether the rows from first on, as far as their block reaches, are all zero.
func (a *Array) IsBlankFrom(first int64) (bool, error) {
	start := first / a.blockRows * a.blockRows
	n := min(a.blockRows, a.Rows-start)
	stored := make([]byte, int(n)*a.rowBytes)
	if err := a.readStored(stored, start, n); errors.Is(err, errUnwritten) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(stored[int(first-start)*a.rowBytes:], func(b byte) bool { return b != 0 }), nil
}
