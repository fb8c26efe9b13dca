package pipe

import (
	"fmt"
	"math"
	"unsafe"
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
	case c.Type == Float32 && !allFinite(c.Data, 0x7f800000_7f800000):
		return appendNonFinite[float32](faults, c)
	case c.Type == Float64 && !allFinite(c.Data, 0x7ff00000_00000000):
		return appendNonFinite[float64](faults, c)
	case c.Classes == 0:
		return faults
	}
	if check := labelChecks[c.Type]; check != nil {
		return check(faults, c)
	}
	return faults
}

// allFinite tests floats 8 bytes at a time: adding one to an exponent of all ones carries into the sign.
func allFinite(data []byte, exponents uint64) bool {
	one, signs := exponents&^(exponents<<1), exponents<<1&^exponents
	words := unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/8)
	var a, b uint64
	for ; len(words) >= 8; words = words[8:] {
		a |= (words[0]&exponents + one) | (words[1]&exponents + one) | (words[2]&exponents + one) | (words[3]&exponents + one)
		b |= (words[4]&exponents + one) | (words[5]&exponents + one) | (words[6]&exponents + one) | (words[7]&exponents + one)
	}
	for _, word := range words {
		a |= word&exponents + one
	}
	if len(data)%8 != 0 {
		a |= uint64(*(*uint32)(unsafe.Pointer(&data[len(data)-4])))&exponents + one
	}
	return (a|b)&signs == 0
}

func appendNonFinite[T float32 | float64](faults []fault, c *Column) []fault {
	for row := range c.Lengths {
		for i, value := range RowValues[T](c, row) {
			if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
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
	// As unsigned numbers, negative labels are the largest.
	var largest uint64
	for _, label := range Values[T](c) {
		largest = max(largest, uint64(label))
	}
	if largest < uint64(c.Classes) {
		return faults
	}
	for row := range c.Lengths {
		for i, label := range RowValues[T](c, row) {
			if uint64(label) >= uint64(c.Classes) {
				cause := fmt.Sprintf("label %d at step %d is outside the vocabulary (0 to %d); repair the data", label, i/c.StepSize(), c.Classes-1)
				faults = append(faults, fault{row, c.Name, cause})
				break
			}
		}
	}
	return faults
}
