package steps

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"
	"syscall"
)

// stopRequest holds the first signal that this process got, or 0.
type stopRequest struct{ signal atomic.Int32 }

func (s *stopRequest) watch(signals <-chan os.Signal) (end func()) {
	done := make(chan struct{})
	go func() {
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			s.signal.Store(int32(cmp.Or(number, syscall.SIGTERM)))
		case <-done:
		}
	}()
	return func() { close(done) }
}

// vote is the rank's part in a joint decision to stop.
func (s *stopRequest) vote() int64 { return flag(s.signal.Load() != 0) }

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// agreeOnSignal returns the lowest signal that any rank got, so that all exit alike.
func (r *Rank) agreeOnSignal(ctx context.Context) (os.Signal, error) {
	const signals = 65
	votes := make([]int64, signals)
	votes[min(r.stop.signal.Load(), signals-1)]++
	if err := r.control.Sum(ctx, r.call("agreeing to stop"), votes); err != nil {
		return nil, err
	}
	for number := 1; number < signals; number++ {
		if votes[number] > 0 {
			return syscall.Signal(number), nil
		}
	}
	return syscall.SIGTERM, nil
}
