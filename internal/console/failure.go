package console

import (
	"context"
	"sync"
)

// LogFailure calls write once, the moment that the job fails. Later would be too late for a rank
// that is stuck, or that its launcher kills. stop ends the watch, and waits for a write that is due.
func LogFailure(job context.Context, write func(cause error)) (stop func()) {
	once := sync.OnceFunc(func() { write(context.Cause(job)) })
	unwatch := context.AfterFunc(job, once)
	return func() {
		if unwatch(); job.Err() != nil {
			once()
		}
	}
}
