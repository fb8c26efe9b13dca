package collective

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/gopipe/gopipe/device"
)

// ReducerOptions must be the same on every rank.
type ReducerOptions struct {
	// BucketBytes is the most that one collective sums; 0 means 1 MiB in host memory, 8 MiB elsewhere.
	BucketBytes int
	// Hook sums a bucket; nil means a plain all-reduce.
	Hook ReduceHook
}

// Reducer sums a flat gradient over all ranks, bucket by bucket, while the backward pass that fills
// it still runs. One goroutine calls Begin, Ready any number of times, and Finish; between Begin
// and Finish the Group belongs to the Reducer. The host never waits for an accelerator.
type Reducer struct {
	group   Group
	hook    ReduceHook
	grads   device.Buffer
	perCall int
	// ready has an event for each bucket, and is empty in a job of one rank.
	ready  []device.Event
	summed device.Event
	side   device.Stream
	pool   *device.Pool
	// queue is nil where Finish does all the work itself.
	queue   chan int
	results chan error
	worker  sync.WaitGroup

	// These describe the step under way.
	ctx     context.Context
	call    Call
	compute device.Stream
	queued  int
}

// NewReducer prepares to sum grads, a float32 or int64 buffer of dev.
func NewReducer(group Group, dev device.Device, grads device.Buffer, options ReducerOptions) (*Reducer, error) {
	if grads.Type() != device.Float32 && grads.Type() != device.Int64 {
		return nil, fmt.Errorf("cannot reduce gradients of %v: they must be float32 or int64", grads.Type())
	}
	if options.BucketBytes < 0 {
		return nil, fmt.Errorf("a bucket cannot hold %d bytes: give a positive size, or 0 for the default", options.BucketBytes)
	}
	r := &Reducer{group: group, hook: options.Hook, grads: grads, perCall: bucketLength(grads, options.BucketBytes)}
	if r.hook == nil {
		r.hook = plainSum
	}
	if group.Size() == 1 || grads.Len() == 0 {
		return r, nil
	}
	if err := r.prepare(dev); err != nil {
		return nil, fmt.Errorf("preparing the gradient all-reduce: %w", err)
	}
	// MPI within a host only copies and polls, on cores that the backward pass needs: there is nothing to hide.
	if host, ok := group.(hostGroup); ok && host.job.sharedMemoryMPI {
		return r, nil
	}
	r.queue, r.results = make(chan int, len(r.ready)), make(chan error, 1)
	r.worker.Go(r.work)
	return r, nil
}

func bucketLength(grads device.Buffer, bytes int) int {
	switch {
	case bytes > 0:
	case grads.OnHost():
		bytes = 1 << 20
	default:
		bytes = 8 << 20
	}
	return max(bytes/grads.Type().Size(), 1)
}

func (r *Reducer) prepare(dev device.Device) (err error) {
	if r.side, err = dev.NewStream(); err != nil {
		return err
	}
	r.pool = device.NewPool(dev, r.side)
	r.ready = make([]device.Event, (r.grads.Len()+r.perCall-1)/r.perCall)
	for i := range r.ready {
		if r.ready[i], err = dev.NewEvent(); err != nil {
			return err
		}
	}
	r.summed, err = dev.NewEvent()
	return err
}

// Begin starts a step whose gradients are computed on stream.
func (r *Reducer) Begin(ctx context.Context, step int, stream device.Stream) {
	r.ctx, r.call, r.compute, r.queued = ctx, Call{Name: "gradient all-reduce", Step: step}, stream, 0
}

// Ready declares that the work queued so far leaves grads[:n] final. The caller leaves that part
// alone until Finish. Ranks need not make the same calls to Ready, or any.
func (r *Reducer) Ready(n int) {
	// A failed stream has skipped its work, and the other ranks must not sum what it left.
	for r.queued < len(r.ready) && r.end(r.queued) <= n && r.compute.Err() == nil {
		r.compute.Record(r.ready[r.queued])
		if r.queue != nil {
			r.queue <- r.queued
		}
		r.queued++
	}
}

// Finish sums what is left. Work queued on the stream from now on sees the sums.
func (r *Reducer) Finish() error {
	if len(r.ready) == 0 {
		return nil
	}
	r.Ready(r.grads.Len())
	if err := r.drain(); err != nil {
		return err
	}
	r.compute.After(r.summed)
	return r.compute.Err()
}

// Close releases the goroutine and the scratch memory. After a Begin without a Finish, it waits for
// the bucket under way: end Begin's context or abort the job first.
func (r *Reducer) Close() {
	if len(r.ready) == 0 {
		return
	}
	if r.queue != nil {
		close(r.queue)
	}
	r.worker.Wait()
	r.pool.Release()
	r.ready = nil
}

const endOfStep = -1

func (r *Reducer) end(bucket int) int { return min((bucket+1)*r.perCall, r.grads.Len()) }

// drain returns once the sums of all ready buckets are on the side stream.
func (r *Reducer) drain() (err error) {
	if r.queue != nil {
		r.queue <- endOfStep
		return <-r.results
	}
	for bucket := 0; bucket < r.queued && err == nil; bucket++ {
		err = r.reduce(bucket)
	}
	return r.endStep(err)
}

func (r *Reducer) endStep(err error) error {
	r.side.Record(r.summed)
	return cmp.Or(err, r.side.Err())
}

func (r *Reducer) work() {
	var err error
	for bucket := range r.queue {
		switch {
		case bucket == endOfStep:
			r.results <- r.endStep(err)
			err = nil
		case err == nil:
			err = r.reduce(bucket)
		}
	}
}

func (r *Reducer) reduce(bucket int) (err error) {
	// The hook is a user's code, on a goroutine where nobody else could recover.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v: the reduce hook panicked: %v", r.call, cause)
		}
	}()
	r.side.After(r.ready[bucket])
	from := bucket * r.perCall
	return r.hook(r.ctx, Bucket{
		Group: r.group, Call: r.call, Stream: r.side, Pool: r.pool, Grads: r.grads.Slice(from, r.end(bucket)), Offset: from,
	})
}
