package collective

import (
	"context"
	"fmt"
	"time"

	"github.com/gopipe/gopipe/device"
)

// Call names one collective, so that an error can say what a rank has missed.
type Call struct {
	// Name says what for, such as "gradient all-reduce".
	Name string
	Step int
}

// String returns the step and the name.
func (c Call) String() string { return fmt.Sprintf("step %d: %s", c.Step, c.Name) }

// Group is one rank's handle on the collectives over device buffers. All ranks make the same calls
// in the same order, each from one goroutine at a time.
//
// A call takes its place in the stream: it sees the work queued before it, and later work sees its
// result. It may block. Every wait ends with ctx, with the job's failure, or at the job's deadline
// with an error that names the missing ranks.
type Group interface {
	Rank() int
	Size() int
	// AllReduce replaces buf with the sum of all ranks' buffers, the same bits on every rank.
	AllReduce(ctx context.Context, call Call, stream device.Stream, buf device.Buffer) error
	// Broadcast replaces buf with root's.
	Broadcast(ctx context.Context, call Call, stream device.Stream, buf device.Buffer, root int) error
	// AllGather fills dst, Size times as long as src, with every rank's src in rank order.
	AllGather(ctx context.Context, call Call, stream device.Stream, dst, src device.Buffer) error
	// Barrier returns when every rank has called it.
	Barrier(ctx context.Context, call Call) error
	Close() error
}

// Control is one rank's handle on the job's joint decisions, which are small and made on the host.
// Its rounds are matched by Call.Name, in order within a name: rounds with different names may run
// concurrently, with each other and with the Group's collectives. Waits end as a Group's do.
type Control interface {
	Rank() int
	Size() int
	// Sum replaces values with their sums over all ranks.
	Sum(ctx context.Context, call Call, values []int64) error
	// Share returns root's message on every rank; the others' messages are ignored.
	Share(ctx context.Context, call Call, message []byte, root int) ([]byte, error)
	// Busy declares that this rank is doing slow, legitimate work, such as writing a checkpoint.
	// Until done is called, and while the rank's process is alive, no peer's deadline runs out on it.
	// Its own waits for ranks that are not busy keep their deadline.
	Busy(what string) (done func())
	// Abort fails the job: the waits of every rank, now and later, end with an error that names
	// this rank and the cause. The first cause wins.
	Abort(cause error)
	// Context ends when the job fails; its context.Cause is that failure.
	Context() context.Context
}

// GroupMaker is a device that supplies its own Group, as CUDA does with NCCL.
// Every rank calls NewGroup, and only in a job of more than one.
type GroupMaker interface {
	NewGroup(ctx context.Context, control Control, timeout time.Duration) (Group, error)
}

// Tracker puts the calls of a GroupMaker's Group under the job's deadline; a Member's Control is one.
// When a call stays open for too long and no Busy rank is awaited, the job fails with an error that names
// the ranks that have not begun it. The Group then needs no timer, only Control.Context.
// Any goroutine may call either method; neither allocates or communicates.
type Tracker interface {
	// BeginCall records that this rank has reached its next collective. Several may be open.
	BeginCall(call Call)
	// EndCall records that the oldest open collective has completed.
	EndCall()
}
