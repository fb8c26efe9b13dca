package collective

import (
	"context"
	"fmt"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/collective/internal/watch"
)

// groupLane holds the Group's calls; every other lane is named after the Control round it holds.
const groupLane = "\x00group"

// deviceLane holds the calls that a GroupMaker's Group reports to its Tracker.
const deviceLane = "\x00device"

// lane is one rank's series of collectives, which all ranks make in the same order.
type lane struct {
	job     *Job
	rank    int
	meeting *round.Meeting
	watched *watch.Lane
}

// Rank returns this rank.
func (l *lane) Rank() int { return l.rank }

// Size returns the job's ranks.
func (l *lane) Size() int { return l.job.size }

func (l *lane) do(ctx context.Context, call Call, op round.Op, data, src []byte) error {
	if err := checkRoot(call, op.Root, l.job.size); err != nil {
		return err
	}
	op.Name, op.Step = call.Name, call.Step
	if l.watched.Begin(watch.Call(call)) > 1 {
		l.watched.Withdraw()
		return fmt.Errorf("%v: rank %d is still in an earlier call: make such calls from one goroutine at a time", call, l.rank)
	}
	left, err := l.meeting.Do(ctx, l.rank, op, data, src)
	if left {
		l.watched.Withdraw()
	} else {
		l.watched.End()
	}
	return err
}

func checkRoot(call Call, root, size int) error {
	if root < 0 || root >= size {
		return fmt.Errorf("%v: the root is rank %d, but the ranks are 0 to %d", call, root, size-1)
	}
	return nil
}
