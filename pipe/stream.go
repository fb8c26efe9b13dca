package pipe

import "iter"

// Stream is a lazy sequence that carries its errors as values. An error is its last element.
// Nothing runs until it is ranged over, and when the loop ends, for whatever reason, all its work has stopped.
type Stream[T any] = iter.Seq2[T, error]
