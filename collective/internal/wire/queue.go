package wire

import (
	"slices"
	"sync"
)

// queue passes frames to one consumer and never blocks a producer. Collectives bound its length,
// since each sends only a few frames ahead of the answers.
type queue struct {
	mu     sync.Mutex
	frames []*frame
	// filled has a token whenever frames may have grown.
	filled chan struct{}
}

func newQueue() *queue { return &queue{filled: make(chan struct{}, 1)} }

func (q *queue) push(f *frame) {
	q.mu.Lock()
	q.frames = append(q.frames, f)
	q.mu.Unlock()
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// pop returns nil if the queue is empty.
func (q *queue) pop() *frame {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.frames) == 0 {
		return nil
	}
	f := q.frames[0]
	q.frames = slices.Delete(q.frames, 0, 1)
	return f
}
