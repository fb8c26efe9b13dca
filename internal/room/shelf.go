package room

import "slices"

// Shelf is embedded in a batch, and keeps the scratch memory of the sources that read into it. So that memory
// is sized with the batch, where a sync.Pool would have one of any size for each processor.
// It has no exported method, so it adds nothing to what users see.
type Shelf struct{ kept []any }

func (s *Shelf) own() *Shelf { return s }

// Shelved is a *pipe.Batch.
type Shelved interface{ own() *Shelf }

// Take removes a T from the shelf, or makes one. A source within another of its kind so gets its own.
func Take[T any](batch Shelved) *T {
	s := batch.own()
	for i, kept := range slices.Backward(s.kept) {
		if scratch, ok := kept.(*T); ok {
			s.kept = slices.Delete(s.kept, i, i+1)
			return scratch
		}
	}
	return new(T)
}

// Put gives back what Take has returned.
func Put(batch Shelved, scratch any) {
	s := batch.own()
	s.kept = append(s.kept, scratch)
}

// Kept lists what is on the shelf.
func Kept(batch Shelved) []any { return batch.own().kept }
