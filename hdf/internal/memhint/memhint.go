// Package memhint tells the processor and the kernel about reads in random order, whose cost lies
// in cache misses and in translating addresses. No hint changes a result.
package memhint

// Extent is the bytes from Start up to End.
type Extent struct{ Start, End int }

// Make is make for a table that will be read in random order.
func Make[T int32 | uint32](n int) []T {
	table := make([]T, n)
	adviseHugePages(table)
	return table
}
