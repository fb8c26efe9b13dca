package cpu

import (
	"slices"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// byteRun is the unit in which threads share bytes; it costs about 8 elements of a pointwise loop.
const byteRun = cacheLine

func checkZero(c checker, k kernel.Zero) checker { return c.holds("Dst", k.Dst, k.Dst.Type(), 0, 0) }

func zero(s *stream, k kernel.Zero) {
	split(s, k, ceilDiv(k.Dst.Size(), byteRun), 8, func(_ *worker, k *kernel.Zero, from, to int) {
		clear(device.Values[byte](k.Dst)[from*byteRun : min(to*byteRun, k.Dst.Size())])
	})
}

func checkCopy(c checker, k kernel.Copy) checker {
	if k.Dst.Size() != k.Src.Size() {
		return c.failf("Dst has %d bytes and Src %d: make them equal", k.Dst.Size(), k.Src.Size())
	}
	return c.holds("Dst", k.Dst, k.Dst.Type(), 0, 0).holds("Src", k.Src, k.Src.Type(), 0, 0)
}

func copyAll(s *stream, k kernel.Copy) {
	split(s, k, ceilDiv(k.Dst.Size(), byteRun), 8, func(_ *worker, k *kernel.Copy, from, to int) {
		from, to = from*byteRun, min(to*byteRun, k.Dst.Size())
		copy(device.Values[byte](k.Dst)[from:to], device.Values[byte](k.Src)[from:to])
	})
}

func checkConvert(c checker, k kernel.Convert) checker {
	switch {
	case k.Dst.Type() != device.Float32 && k.Src.Type() != device.Float32:
		return c.failf("Dst is %v and Src %v: one must be float32", k.Dst.Type(), k.Src.Type())
	case k.Dst.Len() != k.Src.Len():
		return c.failf("Dst has %d elements and Src %d: make them equal", k.Dst.Len(), k.Src.Len())
	}
	return c.holds("Dst", k.Dst, k.Dst.Type(), 0, 0).holds("Src", k.Src, k.Src.Type(), 0, 0)
}

func convert(s *stream, k kernel.Convert) {
	split(s, k, k.Src.Len(), 1, func(w *worker, k *kernel.Convert, from, to int) {
		for ; from < to; from += piece {
			end := min(from+piece, to)
			convertRange(w, k.Dst.Slice(from, end), k.Src.Slice(from, end), k.Scale)
		}
	})
}

func convertRange(w *worker, dst, src device.Buffer, scale float32) {
	switch {
	case dst.Type() == device.BFloat16:
		w.ToBFloat16(device.Values[uint16](dst), floats(src), scale)
	case dst.Type() == device.Float16:
		w.ToFloat16(device.Values[uint16](dst), floats(src), scale)
	case src.Type() == device.BFloat16:
		w.FromBFloat16(floats(dst), device.Values[uint16](src), scale)
	case src.Type() == device.Float16:
		w.FromFloat16(floats(dst), device.Values[uint16](src), scale)
	default:
		w.Scale(floats(dst), floats(src), scale)
	}
}

func checkCopyRows(c checker, k kernel.CopyRows) checker {
	dtype := k.Dst.Data.Type()
	return c.indexed("Dst", k.Dst, dtype, "To", k.To, k.Rows, k.Cols).indexed("Src", k.Src, dtype, "From", k.From, k.Rows, k.Cols)
}

// indexed requires m to have the rows that index names, or the first rows if index is none.
func (c checker) indexed(name string, m kernel.Strided, dtype device.DType, indexName string, index device.Buffer, rows, cols int) checker {
	if !index.IsNone() && rows > 0 {
		if c = c.ids(indexName, index, rows, 1<<31-1); c.err != nil {
			return c
		}
		rows = int(slices.Max(ints(index)[:rows])) + 1
	}
	return c.strided(name, m, dtype, rows, cols)
}

func copyRows(s *stream, k kernel.CopyRows) {
	split(s, k, k.Rows, k.Cols, func(_ *worker, k *kernel.CopyRows, from, to int) {
		size := k.Dst.Data.Type().Size()
		dst, src, toRows, fromRows := device.Values[byte](k.Dst.Data), device.Values[byte](k.Src.Data), ints(k.To), ints(k.From)
		for i := from; i < to; i++ {
			copy(dst[indexed(toRows, i)*k.Dst.Stride*size:][:k.Cols*size], src[indexed(fromRows, i)*k.Src.Stride*size:])
		}
	})
}

func indexed(index []int32, i int) int {
	if index == nil {
		return i
	}
	return int(index[i])
}
