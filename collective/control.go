package collective

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/collective/internal/watch"
	"github.com/gopipe/gopipe/device"
)

// control is a Member's Control and Tracker.
type control struct {
	job     *Job
	rank    int
	state   watch.Rank
	tracked *watch.Lane

	mu    sync.Mutex
	lanes map[string]*lane
}

func (c *control) lane(name string) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lanes == nil {
		c.lanes = map[string]*lane{}
	}
	if c.lanes[name] == nil {
		c.lanes[name] = &lane{job: c.job, rank: c.rank, meeting: c.job.meeting(name), watched: c.state.Lane(name)}
	}
	return c.lanes[name]
}

func (c *control) Rank() int { return c.rank }

func (c *control) Size() int { return c.job.size }

func (c *control) Sum(ctx context.Context, call Call, values []int64) error {
	op := round.Op{Kind: round.AllReduce, Type: device.Int64, Len: len(values)}
	return c.lane(call.Name).do(ctx, call, op, device.Bytes(values), nil)
}

func (c *control) Share(ctx context.Context, call Call, message []byte, root int) ([]byte, error) {
	lane := c.lane(call.Name)
	length := []int64{int64(len(message))}
	op := round.Op{Kind: round.Broadcast, Type: device.Int64, Len: 1, Root: root}
	if err := lane.do(ctx, call, op, device.Bytes(length), nil); err != nil {
		return nil, err
	}
	if c.rank != root {
		message = make([]byte, length[0])
	}
	op.Type, op.Len = device.Uint8, len(message)
	if err := lane.do(ctx, call, op, message, nil); err != nil {
		return nil, err
	}
	return message, nil
}

func (c *control) Busy(string) (done func()) { return c.state.Busy() }

func (c *control) Abort(cause error) {
	if cause == nil {
		cause = errors.New("no cause given")
	}
	if c.job.size > 1 {
		cause = fmt.Errorf("rank %d failed: %w", c.rank, cause)
	}
	c.job.fail(cause)
}

func (c *control) Context() context.Context { return c.job.failed }

func (c *control) BeginCall(call Call) { c.tracked.Begin(watch.Call(call)) }

func (c *control) EndCall() { c.tracked.End() }
