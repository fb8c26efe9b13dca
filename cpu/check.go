package cpu

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// checker keeps the first fault in a kernel's arguments. The assembly checks no bounds, so a short
// buffer must stop here.
type checker struct{ err error }

func (c checker) failf(format string, args ...any) checker {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return c
}

// holds requires b to have rows * cols elements of a type. It may be none if that is 0.
func (c checker) holds(name string, b device.Buffer, dtype device.DType, rows, cols int) checker {
	high, n := bits.Mul(uint(rows), uint(cols))
	switch {
	case c.err != nil:
	case rows < 0 || cols < 0 || high != 0 || n > math.MaxInt:
		return c.failf("%s cannot have the shape (%d, %d)", name, rows, cols)
	case !b.OnHost():
		return c.failf("%s belongs to another device", name)
	case n == 0:
	case b.IsNone():
		return c.failf("%s is missing: pass %d elements of %v", name, n, dtype)
	case b.Type() != dtype:
		return c.failf("%s is %v: pass %v", name, b.Type(), dtype)
	case b.Len() < int(n):
		return c.failf("%s has %d elements: pass %d for the shape (%d, %d)", name, b.Len(), n, rows, cols)
	}
	return c
}

func (c checker) floats(name string, b device.Buffer, rows, cols int) checker {
	return c.holds(name, b, device.Float32, rows, cols)
}

// optional is floats for a buffer that may be none.
func (c checker) optional(name string, b device.Buffer, rows, cols int) checker {
	if b.IsNone() {
		return c
	}
	return c.floats(name, b, rows, cols)
}

// ids requires n int32 values, from 0 up to but not including limit.
func (c checker) ids(name string, b device.Buffer, n, limit int) checker {
	if c = c.holds(name, b, device.Int32, n, 1); c.err != nil {
		return c
	}
	for i, id := range ints(b)[:n] {
		if id < 0 || int(id) >= limit {
			return c.failf("%s[%d] is %d: it must be at least 0 and below %d", name, i, id, limit)
		}
	}
	return c
}

func (c checker) strided(name string, m kernel.Strided, dtype device.DType, rows, cols int) checker {
	if rows <= 0 || cols <= 0 {
		return c.holds(name, m.Data, dtype, rows, cols)
	}
	if m.Stride < cols || m.Stride > (math.MaxInt-cols)/rows {
		return c.failf("%s has a stride of %d for %d rows of %d columns", name, m.Stride, rows, cols)
	}
	return c.holds(name, m.Data, dtype, 1, (rows-1)*m.Stride+cols)
}

func floats(b device.Buffer) []float32 { return device.Values[float32](b) }

func ints(b device.Buffer) []int32 { return device.Values[int32](b) }

// row returns row i of a dense matrix.
func row(matrix []float32, i, cols int) []float32 { return matrix[i*cols : (i+1)*cols] }
