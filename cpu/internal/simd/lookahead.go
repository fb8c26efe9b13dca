package simd

import "unsafe"

// FetchUnit is the number of adjoining floats that a loop fetches at a time.
const FetchUnit = 64

// Lookahead lists memory that will be needed soon. Loops that wait for arithmetic fetch it into the
// second-level cache as they go, a little beyond each stretch's end. It changes no result.
type Lookahead struct {
	// Stretches[Next:Count] remain.
	Next, Count int
	Stretches   [32]Stretch
}

// Stretch is so many Units that lie Step bytes apart. Its address is never read, and so keeps nothing alive.
type Stretch struct {
	At          uintptr
	Step, Units int
	due         int
}

// Clear forgets what has not been fetched.
func (l *Lookahead) Clear() { l.Next, l.Count = 0, 0 }

// DropBefore forgets the stretches that were due before now.
func (l *Lookahead) DropBefore(now int) {
	for l.Next < l.Count && l.Stretches[l.Next].due < now {
		l.Next++
	}
}

// Add lists values, if there is room. They are due no sooner than those before them.
func (l *Lookahead) Add(values []float32, due int) {
	l.AddColumns(values, FetchUnit, len(values)/FetchUnit, due)
}

// AddColumns lists the first FetchUnit columns of a matrix.
func (l *Lookahead) AddColumns(matrix []float32, stride, rows, due int) {
	if l.Count == len(l.Stretches) {
		l.Next, l.Count = 0, copy(l.Stretches[:], l.Stretches[l.Next:])
	}
	if rows > 0 && l.Count < len(l.Stretches) {
		l.Stretches[l.Count] = Stretch{uintptr(unsafe.Pointer(&matrix[0])), stride * int(unsafe.Sizeof(matrix[0])), rows, due}
		l.Count++
	}
}
