package pipe

import (
	"context"
	"fmt"
	"iter"
)

// Stream is a lazy sequence that carries its errors as values. An error is its last element.
// Nothing runs until it is ranged over, and when the loop ends, for whatever reason, all its work has stopped.
type Stream[T any] = iter.Seq2[T, error]

// From yields values until ctx is cancelled.
func From[T any](ctx context.Context, values iter.Seq[T]) Stream[T] {
	return func(yield func(T, error) bool) {
		for value := range values {
			if ctx.Err() != nil {
				fail(yield, context.Cause(ctx))
				return
			}
			if !yield(value, nil) {
				return
			}
		}
	}
}

// Map yields f of each element.
func Map[T, U any](in Stream[T], f func(T) (U, error)) Stream[U] {
	return func(yield func(U, error) bool) {
		for value, err := range in {
			var result U
			if err == nil {
				result, err = guarded(f, value)
			}
			if !yield(result, err) || err != nil {
				return
			}
		}
	}
}

// Filter yields the elements that keep accepts.
func Filter[T any](in Stream[T], keep func(T) bool) Stream[T] {
	test := func(value T) (kept bool, err error) {
		defer recoverInto(&err)
		return keep(value), nil
	}
	return func(yield func(T, error) bool) {
		for value, err := range in {
			kept := false
			if err == nil {
				kept, err = test(value)
			}
			if err != nil {
				fail(yield, err)
				return
			}
			if kept && !yield(value, nil) {
				return
			}
		}
	}
}

// Batched yields the elements size at a time, in fresh slices. The last one, or the one before an error, may be shorter.
func Batched[T any](in Stream[T], size int) Stream[[]T] {
	if size < 1 {
		return failed[[]T](fmt.Errorf("a batch size of %d: give 1 or more", size))
	}
	return func(yield func([]T, error) bool) {
		var batch []T
		for value, err := range in {
			if err != nil {
				if len(batch) == 0 || yield(batch, nil) {
					fail(yield, err)
				}
				return
			}
			if batch = append(batch, value); len(batch) == size {
				if !yield(batch, nil) {
					return
				}
				batch = nil
			}
		}
		if len(batch) > 0 {
			yield(batch, nil)
		}
	}
}

// Padded is a (len(Lengths), Width) array whose row i begins with Lengths[i] real values.
type Padded[T any] struct {
	Values  []T
	Lengths []int32
	Width   int
}

// Pad turns each batch of sequences into one array, filled up with padding.
func Pad[T any](in Stream[[][]T], padding T) Stream[Padded[T]] {
	return Map(in, func(rows [][]T) (Padded[T], error) {
		padded := Padded[T]{Lengths: make([]int32, len(rows))}
		for i, row := range rows {
			padded.Lengths[i], padded.Width = int32(len(row)), max(padded.Width, len(row))
		}
		padded.Values = make([]T, 0, len(rows)*padded.Width)
		for _, row := range rows {
			padded.Values = append(padded.Values, row...)
			for range padded.Width - len(row) {
				padded.Values = append(padded.Values, padding)
			}
		}
		return padded, nil
	})
}

// Each calls sink with every element in order, and returns the first error of either.
func Each[T any](in Stream[T], sink func(T) error) error {
	for _, err := range Map(in, func(value T) (struct{}, error) { return struct{}{}, sink(value) }) {
		if err != nil {
			return err
		}
	}
	return nil
}

// Collect returns the elements up to the first error.
func Collect[T any](in Stream[T]) ([]T, error) {
	var values []T
	err := Each(in, func(value T) error {
		values = append(values, value)
		return nil
	})
	return values, err
}

func fail[T any](yield func(T, error) bool, err error) {
	var zero T
	yield(zero, err)
}

func failed[T any](err error) Stream[T] {
	return func(yield func(T, error) bool) { fail(yield, err) }
}
