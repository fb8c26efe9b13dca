package collective

import (
	"context"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// soleGroup is the Group of a job of one rank, on any device. It never waits for the device.
type soleGroup struct{ job *Job }

func (soleGroup) Rank() int { return 0 }

func (soleGroup) Size() int { return 1 }

func (g soleGroup) AllReduce(ctx context.Context, call Call, _ device.Stream, buf device.Buffer) error {
	if err := checkSummable(call, buf); err != nil {
		return err
	}
	return g.Barrier(ctx, call)
}

func (g soleGroup) Broadcast(ctx context.Context, call Call, _ device.Stream, _ device.Buffer, root int) error {
	if err := checkRoot(call, root, 1); err != nil {
		return err
	}
	return g.Barrier(ctx, call)
}

func (g soleGroup) AllGather(ctx context.Context, call Call, stream device.Stream, dst, src device.Buffer) error {
	if err := checkGather(call, dst, src, 1); err != nil {
		return err
	}
	if stream == nil {
		copy(device.Values[byte](dst), device.Values[byte](src))
	} else if dst != src {
		device.Launch(stream, kernel.Copy{Dst: dst, Src: src})
	}
	return g.Barrier(ctx, call)
}

func (g soleGroup) Barrier(ctx context.Context, _ Call) error {
	return round.Wait{Job: g.job.running, Caller: ctx}.Err()
}

func (soleGroup) Close() error { return nil }
