package nvidia

import (
	"time"
	"unsafe"
)

var (
	cuStreamCreate     = driver.declare("cuStreamCreate", "CUstream*", "unsigned")
	cuStreamDestroy    = driver.declare("cuStreamDestroy_v2", "CUstream")
	cuStreamWaitEvent  = driver.declare("cuStreamWaitEvent", "CUstream", "CUevent", "unsigned")
	cuEventCreate      = driver.declare("cuEventCreate", "CUevent*", "unsigned")
	cuEventDestroy     = driver.declare("cuEventDestroy_v2", "CUevent")
	cuEventRecord      = driver.declare("cuEventRecord", "CUevent", "CUstream")
	cuEventQuery       = driver.declare("cuEventQuery", "CUevent")
	cuEventElapsedTime = driver.declare("cuEventElapsedTime_v2", "float*", "CUevent", "CUevent").formerly("cuEventElapsedTime")
)

// Stream is a CUstream.
type Stream uintptr

// NewStream returns a stream that does not wait for the default stream.
func NewStream() (Stream, error) {
	var s Stream
	err := cuStreamCreate.runWithPointers(uintptr(unsafe.Pointer(&s)), streamNonBlocking)
	return s, err
}

// Destroy releases the stream.
func (s Stream) Destroy() error { return cuStreamDestroy.run(uintptr(s)) }

// Record makes e stand for the work queued so far.
func (s Stream) Record(e Event) error { return cuEventRecord.run(uintptr(e), uintptr(s)) }

// After holds back later work until e has happened.
func (s Stream) After(e Event) error { return cuStreamWaitEvent.run(uintptr(s), uintptr(e), 0) }

// Event is a CUevent.
type Event uintptr

// NewEvent returns an event; one that is not timed is cheaper.
func NewEvent(timed bool) (Event, error) {
	flags := uintptr(eventDisableTiming)
	if timed {
		flags = eventDefault
	}
	var e Event
	err := cuEventCreate.runWithPointers(uintptr(unsafe.Pointer(&e)), flags)
	return e, err
}

// Destroy releases the event.
func (e Event) Destroy() error { return cuEventDestroy.run(uintptr(e)) }

// Done reports whether the event has happened, without waiting.
func (e Event) Done() (bool, error) {
	code := cuEventQuery.call(uintptr(e))
	if code != 0 && code != errNotReady {
		return false, driverError{cuEventQuery.name, code}
	}
	return code == 0, nil
}

// Since returns the time between two timed events that have happened.
func (e Event) Since(earlier Event) (time.Duration, error) {
	memory := frames.Get().(*frame)
	defer frames.Put(memory)
	milliseconds := &memory.scalars[0]
	if err := cuEventElapsedTime.run(uintptr(unsafe.Pointer(milliseconds)), uintptr(earlier), uintptr(e)); err != nil {
		return 0, err
	}
	return time.Duration(float64(*milliseconds) * float64(time.Millisecond)), nil
}
