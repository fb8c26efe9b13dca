package collective

import (
	"context"
	"fmt"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/device"
)

// hostGroup is the Group of devices that compute in host memory.
type hostGroup struct{ *lane }

func (g hostGroup) AllReduce(ctx context.Context, call Call, stream device.Stream, buf device.Buffer) error {
	if err := checkSummable(call, buf); err != nil {
		return err
	}
	return g.run(ctx, call, stream, round.Op{Kind: round.AllReduce, Type: buf.Type(), Len: buf.Len()}, buf, device.Buffer{})
}

func (g hostGroup) Broadcast(ctx context.Context, call Call, stream device.Stream, buf device.Buffer, root int) error {
	op := round.Op{Kind: round.Broadcast, Type: buf.Type(), Len: buf.Len(), Root: root}
	return g.run(ctx, call, stream, op, buf, device.Buffer{})
}

func (g hostGroup) AllGather(ctx context.Context, call Call, stream device.Stream, dst, src device.Buffer) error {
	if err := checkGather(call, dst, src, g.Size()); err != nil {
		return err
	}
	return g.run(ctx, call, stream, round.Op{Kind: round.AllGather, Type: src.Type(), Len: src.Len()}, dst, src)
}

func (g hostGroup) Barrier(ctx context.Context, call Call) error {
	return g.do(ctx, call, round.Op{Kind: round.Barrier}, nil, nil)
}

func (hostGroup) Close() error { return nil }

func (g hostGroup) run(ctx context.Context, call Call, stream device.Stream, op round.Op, data, src device.Buffer) error {
	if !data.OnHost() || !src.OnHost() {
		return fmt.Errorf("%v: this group reaches only host memory: an accelerator's device must implement collective.GroupMaker", call)
	}
	if stream != nil {
		if err := stream.Sync(ctx); err != nil {
			return err
		}
	}
	return g.do(ctx, call, op, device.Values[byte](data), device.Values[byte](src))
}

func checkSummable(call Call, buf device.Buffer) error {
	if !round.Summable(buf.Type()) {
		return fmt.Errorf("%v: cannot sum %v: use a float type, int32 or int64", call, buf.Type())
	}
	return nil
}

func checkGather(call Call, dst, src device.Buffer, ranks int) error {
	if dst.Type() != src.Type() || dst.Len() != ranks*src.Len() {
		return fmt.Errorf("%v: gathering %d %v from each of %d ranks needs room for %d, not %d %v",
			call, src.Len(), src.Type(), ranks, ranks*src.Len(), dst.Len(), dst.Type())
	}
	return nil
}
