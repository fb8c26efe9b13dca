package cuda

import (
	"context"
	"fmt"
	"time"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/cuda/internal/nvidia"
)

const (
	// errorCheckInterval is how often NCCL is asked whether its network has failed.
	errorCheckInterval = 50 * time.Millisecond
	// longestFarewell bounds the flush at the end, which in some versions of NCCL waits for the peers'.
	longestFarewell = 10 * time.Second
	// causeTime is how long an error of NCCL waits for the control channel to name a dead rank.
	causeTime = time.Second
)

// commThread makes all calls on a communicator from one OS thread, where NCCL keeps the state of a call in
// progress. It waits for nothing but NCCL, so it is always free to abort when the job fails.
type commThread struct {
	group    *group
	job      context.Context
	comm     *nvidia.Comm
	requests chan request
	replies  chan error
	// gone is closed once the communicator is released, and err then says why.
	gone chan struct{}
	err  error
}

type request struct {
	ctx  context.Context
	call collective.Call
	op   operation
}

func startCommThread(ctx context.Context, g *group, timeout time.Duration) (*commThread, error) {
	t := &commThread{group: g, job: g.control.Context(), requests: make(chan request), replies: make(chan error, 1), gone: make(chan struct{})}
	go func() {
		defer close(t.gone)
		defer processGate.disband(g.id, g.team)
		t.err = g.device.do(func() error { return t.live(ctx, timeout) })
	}()
	return t, t.reply()
}

// queue returns when the collective is in its stream.
func (t *commThread) queue(ctx context.Context, call collective.Call, op operation) error {
	select {
	case t.requests <- request{ctx, call, op}:
		return t.reply()
	case <-t.gone:
		return t.err
	}
}

func (t *commThread) reply() error {
	select {
	case err := <-t.replies:
		return err
	case <-t.gone:
		return t.err
	}
}

// stop releases the communicator. A failure of the job is not its to report.
func (t *commThread) stop() error {
	close(t.requests)
	if <-t.gone; t.job.Err() == nil {
		return t.err
	}
	return nil
}

func (t *commThread) live(ctx context.Context, timeout time.Duration) (err error) {
	if t.comm, err = nvidia.NewComm(t.group.id, t.group.Rank(), t.group.Size()); err != nil {
		return t.explain(err)
	}
	if err = t.settle(ctx); err == nil {
		t.replies <- nil
		err = t.serve()
	}
	if err != nil {
		// The order matters: work behind the aborted collective runs on, and nobody may take its results.
		t.group.device.failure.set(err)
		t.comm.Abort()
		return err
	}
	farewell, cancel := context.WithTimeout(context.Background(), min(timeout, longestFarewell))
	defer cancel()
	if t.comm.Finalize() == nil && t.settle(farewell) == nil {
		return t.comm.Destroy()
	}
	// This rank's collectives have all ended, so nothing of its own is lost.
	t.comm.Abort()
	return nil
}

func (t *commThread) serve() error {
	ticker := time.NewTicker(errorCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-t.job.Done():
			return context.Cause(t.job)
		case <-ticker.C:
			if _, err := t.comm.Ready(); err != nil {
				t.group.control.Abort(t.explain(err))
			}
		case r, open := <-t.requests:
			if !open {
				return context.Cause(t.job)
			}
			if err := t.start(r.op); err != nil {
				return abort(t.group.control, r.call, t.explain(err))
			}
			if err := t.settle(r.ctx); err != nil {
				return abort(t.group.control, r.call, err)
			}
			t.replies <- nil
		}
	}
}

func (t *commThread) start(op operation) error {
	switch op.kind {
	case allReduce:
		return t.comm.AllReduce(op.stream, op.dst)
	case broadcast:
		return t.comm.Broadcast(op.stream, op.dst, op.root)
	default:
		return t.comm.AllGather(op.stream, op.dst, op.src)
	}
}

// settle waits until NCCL has carried out the last call on the host.
func (t *commThread) settle(ctx context.Context) error {
	return poll(ctx, func() (bool, error) {
		if t.job.Err() != nil {
			return false, context.Cause(t.job)
		}
		ready, err := t.comm.Ready()
		return ready, t.explain(err)
	})
}

// explain prefers the job's failure to NCCL's. A dead rank's neighbours see their connections break
// before rank 0 has named it, and would else fail the job in their own names.
func (t *commThread) explain(err error) error {
	if err == nil {
		return nil
	}
	select {
	case <-t.job.Done():
		return context.Cause(t.job)
	case <-time.After(causeTime):
		return withNCCLAdvice(err)
	}
}

func withNCCLAdvice(err error) error {
	return fmt.Errorf("%w: rerun with NCCL_DEBUG=INFO for NCCL's own account", err)
}
