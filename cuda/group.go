package cuda

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/device"
)

var errGroupClosed = errors.New("the NCCL group is closed")

// group is a rank's collective.Group over NCCL.
//
// Before a collective is queued, the ranks meet on the control channel. That shows that they agree on it,
// which NCCL does not check, names a rank that is missing, and is what the gate relies on. Only hosts
// wait there; their GPUs keep working on what is queued. A collective that goes wrong from there on fails the job.
type group struct {
	device  *gpuDevice
	control collective.Control
	tracker collective.Tracker
	id      nvidia.CommID
	team    *team
	thread  *commThread
	flights *flights
	close   func() error
	// agreed is the message of the meeting, kept here so that it is not allocated.
	agreed [4]int64

	// calling keeps Close from overtaking a collective.
	calling sync.Mutex
	closed  bool
}

type operationKind int64

const (
	allReduce operationKind = iota
	broadcast
	allGather
)

type operation struct {
	kind     operationKind
	dst, src device.Buffer
	root     int
	stream   nvidia.Stream
}

func (g *group) Rank() int { return g.control.Rank() }

func (g *group) Size() int { return g.control.Size() }

func (g *group) AllReduce(ctx context.Context, call collective.Call, stream device.Stream, buf device.Buffer) error {
	return g.run(ctx, call, stream, operation{kind: allReduce, dst: buf, src: buf})
}

func (g *group) Broadcast(ctx context.Context, call collective.Call, stream device.Stream, buf device.Buffer, root int) error {
	return g.run(ctx, call, stream, operation{kind: broadcast, dst: buf, src: buf, root: root})
}

func (g *group) AllGather(ctx context.Context, call collective.Call, stream device.Stream, dst, src device.Buffer) error {
	return g.run(ctx, call, stream, operation{kind: allGather, dst: dst, src: src})
}

func (g *group) Barrier(ctx context.Context, call collective.Call) error {
	return g.control.Sum(ctx, call, nil)
}

func (g *group) run(ctx context.Context, call collective.Call, stream device.Stream, op operation) error {
	g.calling.Lock()
	defer g.calling.Unlock()
	if g.closed {
		return fmt.Errorf("%v: %w", call, errGroupClosed)
	}
	if job := g.control.Context(); job.Err() != nil {
		return context.Cause(job)
	}
	s, err := g.check(stream, op)
	if err != nil {
		// No peer relies on this rank yet, so the caller may add its advice before it fails the job.
		return fmt.Errorf("%v: %w", call, err)
	}
	if err = g.agree(ctx, call, op); err == nil && op.src.Len() > 0 {
		err = g.queue(ctx, call, s, op)
	}
	if err != nil {
		err = abort(g.control, call, err)
		stream.Fail(err)
	}
	return err
}

// abort fails the job with err, unless it has failed before, and returns the job's failure.
func abort(control collective.Control, call collective.Call, err error) error {
	control.Abort(fmt.Errorf("%v: %w", call, err))
	return context.Cause(control.Context())
}

func (g *group) check(stream device.Stream, op operation) (*Stream, error) {
	s, ok := stream.(*Stream)
	switch {
	case !ok || s.device != g.device:
		return nil, errors.New("the stream belongs to another device than the group")
	case s.Err() != nil:
		return nil, s.Err()
	case op.src.Len() > 0 && (op.src.OnHost() || op.dst.OnHost()):
		return nil, errors.New("a buffer belongs to another device than the group")
	case op.root < 0 || op.root >= g.Size():
		return nil, fmt.Errorf("the root is rank %d, but the ranks are 0 to %d", op.root, g.Size()-1)
	case op.kind == allGather && op.dst.Size() != g.Size()*op.src.Size():
		return nil, fmt.Errorf("%d bytes cannot hold %d from each of %d ranks", op.dst.Size(), op.src.Size(), g.Size())
	}
	return s, nil
}

// agree returns once every rank has reached the same collective. If any differ, one at least is off the mean.
func (g *group) agree(ctx context.Context, call collective.Call, op operation) error {
	own := [len(g.agreed)]int64{int64(op.kind), int64(op.src.Type()), int64(op.src.Len()), int64(op.root)}
	g.agreed = own
	if err := g.control.Sum(ctx, call, g.agreed[:]); err != nil {
		return err
	}
	for i, value := range own {
		if g.agreed[i] != value*int64(g.Size()) {
			return fmt.Errorf("this rank has %d elements of %v, but others differ in those, the root or the kind of collective: all ranks must make the same calls",
				op.src.Len(), op.src.Type())
		}
	}
	return nil
}

func (g *group) queue(ctx context.Context, call collective.Call, s *Stream, op operation) error {
	op.stream = s.handle
	g.tracker.BeginCall(call)
	processGate.beginQueuing(g.team)
	if err := g.thread.queue(ctx, call, op); err != nil {
		return err
	}
	processGate.endQueuing(g.team)
	return g.flights.add(s, call)
}

func (g *group) Close() error { return g.close() }

func (g *group) shutDown() error {
	g.calling.Lock()
	defer g.calling.Unlock()
	g.closed = true
	g.flights.land()
	return g.thread.stop()
}
