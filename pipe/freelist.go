package pipe

import "sync"

// freeList keeps values for reuse. Unlike sync.Pool it survives collections, so buffers grow only once.
type freeList[T any] struct {
	mutex sync.Mutex
	free  []*T
}

func (l *freeList[T]) get() *T {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.free) == 0 {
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
