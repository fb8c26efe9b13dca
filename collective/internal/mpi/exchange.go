package mpi

import (
	"math"
	"runtime"
	"time"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/device"
)

const (
	// mostBytes keeps a call's count within C's int.
	mostBytes = 1 << 30
	// causeTime is how long an error inside MPI waits for the control channel to name a dead rank.
	causeTime = time.Second
	// settleTime lets a call that is given up finish with the caller's memory, if it still can.
	settleTime = 200 * time.Millisecond
)

// Run makes the World a round.Exchange.
func (w *World) Run(wait round.Wait, op round.Op, data []byte) error {
	err := w.run(wait, op, data)
	if _, inside := err.(failure); inside { //nolint:errorlint // never wrapped, and errors.As would allocate in every call
		select {
		case <-wait.Job.Done():
		case <-time.After(causeTime):
		}
	}
	return err
}

func (w *World) run(wait round.Wait, op round.Op, data []byte) error {
	if err := w.pass(wait, op, data); err != nil || len(data) == 0 {
		return err
	}
	switch small := len(data) <= smallBytes; {
	case small && op.Kind == round.AllReduce:
		copy(data, w.smallData(0))
		for process := 1; process < w.Layout.Processes(); process++ {
			round.Sum(op.Type, data, w.smallData(process)[:len(data)])
		}
	case small && op.Kind == round.Broadcast:
		copy(data, w.smallData(w.Layout.ProcessOf(op.Root)))
	default:
		return w.worker.do(wait, task{op, data})
	}
	return nil
}

// worker makes the blocking calls, which are MPI's fastest. Nothing can interrupt one, so when a
// peer dies in the middle of it, the caller goes on and leaves the worker behind.
type worker struct {
	tasks     chan task
	results   chan error
	abandoned bool
}

type task struct {
	op   round.Op
	data []byte
}

func (k *worker) start(w *World) {
	k.tasks, k.results = make(chan task, 1), make(chan error, 1)
	go func() {
		for next := range k.tasks {
			k.results <- w.transfer(next.op, next.data)
		}
	}()
}

func (k *worker) do(wait round.Wait, next task) error {
	k.tasks <- next
	select {
	case err := <-k.results:
		return err
	case <-wait.Job.Done():
	case <-wait.Caller.Done():
	}
	select {
	case err := <-k.results:
		return err
	case <-time.After(settleTime):
		k.abandoned = true
		return wait.Err()
	}
}

func (w *World) transfer(op round.Op, data []byte) error {
	defer runtime.KeepAlive(data)
	switch op.Kind {
	case round.AllReduce:
		return w.addUp(op.Type, data)
	case round.Broadcast:
		return w.spread(data, w.Layout.ProcessOf(op.Root))
	}
	if len(data) <= math.MaxInt32 {
		return w.gatherParts(data, op.Size())
	}
	for process := range w.Layout.Processes() {
		if err := w.spread(w.Layout.Part(data, op.Size(), process), process); err != nil {
			return err
		}
	}
	return nil
}

func (w *World) addUp(dtype device.DType, data []byte) error {
	element, operation := w.float, w.sum
	switch dtype {
	case device.Int32:
		element = w.int32
	case device.Int64:
		element = w.int64
	case device.BFloat16, device.Float16:
		element, operation = w.uint16, w.halfSums[dtype]
	}
	for from := 0; from < len(data); from += mostBytes {
		count := min(len(data)-from, mostBytes) / dtype.Size()
		if code := w.call(w.allreduce, w.inPlace, address(&data[from]), uintptr(count), element, operation, w.world); code != 0 {
			return w.check(code)
		}
	}
	return nil
}

func (w *World) spread(data []byte, root int) error {
	for from := 0; from < len(data); from += mostBytes {
		if code := w.call(w.bcast, address(&data[from]), uintptr(min(len(data)-from, mostBytes)), w.byte, uintptr(root), w.world); code != 0 {
			return w.check(code)
		}
	}
	return nil
}

func (w *World) gatherParts(data []byte, size int) error {
	w.counts, w.offsets = w.counts[:0], w.offsets[:0]
	for process := range w.Layout.Processes() {
		w.counts = append(w.counts, int32(len(w.Layout.Part(data, size, process))))
		w.offsets = append(w.offsets, int32(w.Layout[process]*size))
	}
	return w.check(w.call(w.allgatherv, w.inPlace, 0, w.byte, address(&data[0]), address(&w.counts[0]), address(&w.offsets[0]), w.byte, w.world))
}
