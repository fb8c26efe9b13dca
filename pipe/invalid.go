package pipe

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/gopipe/gopipe/pipe/internal/largest"
)

// Invalid says what becomes of an example with a null, a label outside its classes, a value that is
// not finite, or one that a stage rejects.
type Invalid string

// The ways to treat an invalid example.
const (
	Refuse Invalid = "refuse" // stop with an error that names it; also the empty Invalid
	Skip   Invalid = "skip"   // leave it out of its batch, and count it
	Keep   Invalid = "keep"   // pass it on unchecked; what a stage cannot work on is still refused
)

func appendNulls(faults []fault, c *Column) []fault {
	for _, null := range c.Nulls {
		cause := "the value is null; fill it in"
		if null.Value != WholeRow {
			cause = fmt.Sprintf("value %d is null; fill it in", null.Value)
		}
		faults = append(faults, fault{null.Row, c.Name, cause})
	}
	return faults
}

func appendInvalid(faults []fault, c *Column) []fault {
	faults = appendNulls(faults, c)
	switch {
	case c.Type == Float32 && c.finiteRows < len(c.Lengths) && !allFinite(c.Data):
		return appendNonFinite[float32](faults, c)
	case c.Type == Float64:
		return appendNonFinite[float64](faults, c)
	case c.Classes == 0, c.Type == Int32 && int(largestWord(c.Data, math.MaxUint32)) < min(c.Classes, math.MaxInt32):
		return faults
	}
	if check := labelChecks[c.Type]; check != nil {
		return check(faults, c)
	}
	return faults
}

func allFinite(float32s []byte) bool {
	const exponent = 0x7f800000
	return largestWord(float32s, exponent) != exponent
}

// largestWord returns the largest of 32-bit values, masked, as an unsigned number.
func largestWord(data []byte, mask uint32) uint32 {
	return largest.Masked(unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/4), mask)
}

func appendNonFinite[T float32 | float64](faults []fault, c *Column) []fault {
	for row := range c.Lengths {
		for i, value := range RowValues[T](c, row) {
			if !(math.Abs(float64(value)) <= math.MaxFloat64) {
				faults = append(faults, fault{row, c.Name, fmt.Sprintf("step %d holds %v; repair the data", i/c.StepSize(), value)})
				break
			}
		}
	}
	return faults
}

var labelChecks = [String + 1]func([]fault, *Column) []fault{
	Int8: appendStrayLabels[int8], Int16: appendStrayLabels[int16], Int32: appendStrayLabels[int32], Int64: appendStrayLabels[int64],
	Uint8: appendStrayLabels[uint8], Uint16: appendStrayLabels[uint16], Uint32: appendStrayLabels[uint32], Uint64: appendStrayLabels[uint64],
}

func appendStrayLabels[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](faults []fault, c *Column) []fault {
	for row := range c.Lengths {
		for i, label := range RowValues[T](c, row) {
			// As unsigned numbers, negative labels are the largest.
			if uint64(label) >= uint64(c.Classes) {
				cause := fmt.Sprintf("label %d at step %d is outside the vocabulary (0 to %d); repair the data", label, i/c.StepSize(), c.Classes-1)
				faults = append(faults, fault{row, c.Name, cause})
				break
			}
		}
	}
	return faults
}
