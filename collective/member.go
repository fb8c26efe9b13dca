package collective

import (
	"context"

	"github.com/gopipe/gopipe/device"
)

// Member is one rank of a job.
type Member struct {
	Rank int
	// LocalRank counts the ranks on this host from 0, and LocalRanks is their number.
	LocalRank, LocalRanks int
	Control               Control

	control *control
}

// Group returns the rank's collectives for buffers of dev. Every rank calls it, for the same kind
// of device. A GroupMaker supplies its own; all groups of host memory share one order of calls.
func (m *Member) Group(ctx context.Context, dev device.Device) (Group, error) {
	job := m.control.job
	if job.size == 1 {
		return soleGroup{job}, nil
	}
	if maker, ok := dev.(GroupMaker); ok {
		return maker.NewGroup(ctx, m.Control, job.timeout)
	}
	return hostGroup{m.control.lane(groupLane)}, nil
}
