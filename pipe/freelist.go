package pipe

import (
	"slices"
	"sync"
)

// freeList keeps values for reuse. Unlike sync.Pool it survives collections, so buffers grow only once.
type freeList[T any] struct {
	mutex sync.Mutex
	free  []*T
	// Values are new until as many have been made as are expected to be out at once. So all get their
	// memory at the start, and not when timing first calls for one more.
	made, expected int
}

// expect changes the number of values that may be out at once.
func (l *freeList[T]) expect(more int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.expected += more
	l.free = slices.Grow(l.free, max(l.expected-len(l.free), 0))
}

func (l *freeList[T]) get() *T {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.free) == 0 || l.made < l.expected {
		l.made++
		return new(T)
	}
	value := l.free[len(l.free)-1]
	l.free = l.free[:len(l.free)-1]
	return value
}

func (l *freeList[T]) put(value *T) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.free = append(l.free, value)
}
