package cuda

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/cuda/internal/nvidia"
)

// shareVariable allows two ranks on one GPU, which NCCL can be talked into for tests.
const shareVariable = "GOPIPE_CUDA_SHARE_GPU"

var joinCall = collective.Call{Name: "starting NCCL"}

// NewGroup implements collective.GroupMaker.
func (d *gpuDevice) NewGroup(ctx context.Context, control collective.Control, timeout time.Duration) (collective.Group, error) {
	g, err := d.joinGroup(ctx, control, timeout)
	if err != nil {
		if job := control.Context(); job.Err() != nil {
			return nil, context.Cause(job)
		}
		control.Abort(err)
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.groups = append(d.groups, g)
	return g, nil
}

func (d *gpuDevice) joinGroup(ctx context.Context, control collective.Control, timeout time.Duration) (*group, error) {
	tracker, ok := control.(collective.Tracker)
	if !ok {
		return nil, errors.New("NCCL needs the job's deadline: pass the Control of a collective.Member")
	}
	if err := d.checkAloneOnGPU(ctx, control); err != nil {
		return nil, err
	}
	if _, err := nvidia.LoadNCCL(); err != nil {
		return nil, err
	}
	id, err := d.shareID(ctx, control)
	if err != nil {
		return nil, err
	}
	g := &group{device: d, control: control, tracker: tracker, id: id, team: processGate.join(id)}
	tracker.BeginCall(joinCall)
	if g.thread, err = startCommThread(ctx, g, timeout); err != nil {
		return nil, fmt.Errorf("%s: %w", joinCall.Name, err)
	}
	tracker.EndCall()
	g.flights = watchFlights(g)
	g.close = sync.OnceValue(g.shutDown)
	return g, nil
}

// checkAloneOnGPU compares UUIDs, since every process may call its GPU number 0.
func (d *gpuDevice) checkAloneOnGPU(ctx context.Context, control collective.Control) error {
	uuids := make([]int64, 2*control.Size())
	uuids[2*control.Rank()] = int64(binary.LittleEndian.Uint64(d.gpu.UUID[:8]))
	uuids[2*control.Rank()+1] = int64(binary.LittleEndian.Uint64(d.gpu.UUID[8:]))
	if err := control.Sum(ctx, joinCall, uuids); err != nil || os.Getenv(shareVariable) == "1" {
		return err
	}
	owners := map[[2]int64]int{}
	for rank := range control.Size() {
		uuid := [2]int64(uuids[2*rank:])
		if owner, taken := owners[uuid]; taken {
			return fmt.Errorf("ranks %d and %d are on the same GPU: start no more ranks on a host than it has GPUs, or check CUDA_VISIBLE_DEVICES", owner, rank)
		}
		owners[uuid] = rank
	}
	return nil
}

func (d *gpuDevice) shareID(ctx context.Context, control collective.Control) (id nvidia.CommID, err error) {
	if control.Rank() == 0 {
		if err := d.do(func() (err error) {
			id, err = nvidia.NewCommID()
			return err
		}); err != nil {
			return id, withNCCLAdvice(err)
		}
	}
	shared, err := control.Share(ctx, joinCall, id.Bytes[:], 0)
	copy(id.Bytes[:], shared)
	return id, err
}
