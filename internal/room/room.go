// Package room sizes a reader's buffers once, from their first use, for the largest batch that is planned.
package room

import (
	"slices"
	"unsafe"
)

const (
	// A small buffer gets twice what is expected and a large one a quarter more, since epochs differ.
	leastSpare, smallBuffer = 256, 256 << 10
	// mostReserved bounds what a wrong guess can cost. A buffer that needs more grows when it does.
	mostReserved = 32 << 20
)

// Scale says how much larger than the batch just read the largest ones are.
type Scale struct {
	// Rows is the most examples in a batch.
	Rows int
	// Content multiplies what grows with the examples' lengths, and PerRow what grows with their number.
	Content, PerRow float64
	// Longest multiplies what holds one example at a time.
	Longest float64
	// Batch reserves a *pipe.Batch that is part of some scratch memory.
	Batch func(Shelved)
}

// Reserver is a source's or a stage's scratch memory that grows with the batch.
type Reserver interface{ Reserve(Scale) }

// Bytes returns the capacity for a buffer that is expected to need so many bytes.
func Bytes(expected float64) int {
	return int(min(expected+max(expected/4, min(expected, smallBuffer), leastSpare), mostReserved))
}

// For returns values with room for about n.
func For[T any](values []T, n int) []T { return grown(values, float64(n)) }

// Times returns values with room for about factor times as many.
func Times[T any](values []T, factor float64) []T { return grown(values, factor*float64(len(values))) }

// Longer returns scratch, which has held several things in turn, with room for about factor times the longest.
func Longer[T any](scratch []T, factor float64) []T {
	return grown(scratch, factor*float64(cap(scratch)))
}

func grown[T any](values []T, n float64) []T {
	size := int(unsafe.Sizeof(*new(T)))
	return slices.Grow(values, max(Bytes(n*float64(size))/size-len(values), 0))
}
