package device

import (
	"context"
	"errors"
	"time"
)

// ErrOutOfMemory is wrapped by the error of an allocation that the device has no room for.
var ErrOutOfMemory = errors.New("out of memory")

// Device is one rank's processor and memory. Any goroutine may call its methods.
type Device interface {
	// Name describes the device and its kernels for the log, such as "cpu (avx2, 2 threads)".
	Name() string
	// Kernels identifies what decides the last bits of results, such as the instruction set.
	// Devices with the same Kernels compute the same bits.
	Kernels() string
	// Alloc returns n elements of unspecified content, aligned to 64 bytes or more. It may be slow:
	// what a step needs comes from a Pool.
	Alloc(dtype DType, n int) (Buffer, error)
	// Free releases a whole buffer from Alloc, after all work queued so far.
	Free(Buffer)
	// PeakMemory returns the most bytes that were allocated at one time.
	PeakMemory() int64
	// Supports reports whether the device has the kernel.
	Supports(Kernel) bool
	NewStream() (Stream, error)
	NewEvent() (Event, error)
	// Close releases the device with all its buffers, streams and events.
	Close() error
}

// Stream is a queue of work that runs in order. One goroutine at a time may use it.
// A device may also run each piece of work before the call that queues it returns.
type Stream interface {
	// Lookup returns the kernel as a func(Stream, A), where A is its argument type, or nil.
	// Callers use Launch.
	Lookup(Kernel) any
	// Upload queues a copy of src, which has dst's size. The caller may reuse src at once.
	Upload(dst Buffer, src []byte)
	// Download queues a copy into dst, which has src's size. The caller leaves dst alone until
	// Sync, or Wait of an event recorded later, has returned.
	Download(dst []byte, src Buffer)
	// Record makes the event stand for all work queued so far.
	Record(Event)
	// After holds back later work until the event, as last recorded, has happened.
	// An event that was never recorded has happened.
	After(Event)
	// Sync waits for all queued work, or for ctx to end.
	Sync(ctx context.Context) error
	// Fail makes err the stream's failure, unless it has one.
	Fail(err error)
	// Err returns the failure known so far, without waiting.
	Err() error
}

// Event marks a point in a stream's work. Another goroutine may use it once Record has returned.
type Event interface {
	// Wait blocks until the event has happened or ctx ends, and reports its stream's failure.
	Wait(ctx context.Context) error
	// Since returns the time on the device from an earlier event. Both must have been waited for.
	Since(earlier Event) time.Duration
}
