package pipe

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a panic in a stage or source, recovered so that the job can stop in order.
type PanicError struct {
	Value any
	// Stack shows where it happened.
	Stack []byte
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("a stage or source panicked, which is a bug in it: %v", e.Value)
}

// recoverInto, when deferred, turns a panic into *err.
func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{Value: value, Stack: debug.Stack()}
	}
}

func guarded[T, U any](f func(T) (U, error), value T) (result U, err error) {
	defer recoverInto(&err)
	return f(value)
}
