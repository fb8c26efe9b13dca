package collective

import (
	"context"
	"fmt"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
)

// Bucket is a slice of the gradients that is ready to be summed.
type Bucket struct {
	Group Group
	Call  Call
	// Stream takes all work on the bucket, and Pool lends scratch memory for that work.
	Stream device.Stream
	Pool   *device.Pool
	Grads  device.Buffer
	// Offset is the place of Grads in the whole gradient, for a hook that keeps state.
	Offset int
}

// ReduceHook replaces a bucket's gradients with their sum over all ranks, or an estimate of it that
// is the same on every rank. It gets the buckets in order, and is not called in a job of one rank.
type ReduceHook func(ctx context.Context, bucket Bucket) error

func plainSum(ctx context.Context, bucket Bucket) error {
	return bucket.Group.AllReduce(ctx, bucket.Call, bucket.Stream, bucket.Grads)
}

// Compress sends float32 gradients as bfloat16 or float16, which halves the traffic.
func Compress(dtype device.DType) ReduceHook {
	return func(ctx context.Context, bucket Bucket) error {
		if bucket.Grads.Type() != device.Float32 || dtype != device.BFloat16 && dtype != device.Float16 {
			return fmt.Errorf("%v: cannot compress %v to %v: only float32 to bfloat16 or float16", bucket.Call, bucket.Grads.Type(), dtype)
		}
		narrow := bucket.Pool.Get(dtype, bucket.Grads.Len())
		defer bucket.Pool.Put(narrow)
		device.Launch(bucket.Stream, kernel.Convert{Dst: narrow, Src: bucket.Grads, Scale: 1})
		if err := bucket.Stream.Err(); err != nil {
			return err
		}
		if err := bucket.Group.AllReduce(ctx, bucket.Call, bucket.Stream, narrow); err != nil {
			return err
		}
		device.Launch(bucket.Stream, kernel.Convert{Dst: bucket.Grads, Src: narrow, Scale: 1})
		return bucket.Stream.Err()
	}
}
