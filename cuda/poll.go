package cuda

import (
	"context"
	"runtime"
	"time"
)

const (
	// spinTime covers a decoding step, for which a sleep would cost more than the work.
	spinTime  = time.Millisecond
	pollPause = 100 * time.Microsecond
)

// poll asks until the answer is yes or an error, or ctx ends. The driver's own waits cannot be
// interrupted, and never end behind a collective whose peer has died.
func poll(ctx context.Context, done func() (bool, error)) error {
	for start := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Since(start) < spinTime {
			runtime.Gosched()
		} else {
			time.Sleep(pollPause)
		}
	}
}
