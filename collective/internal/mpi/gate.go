package mpi

import (
	"runtime"
	"time"
	"unsafe"

	"github.com/gopipe/gopipe/collective/internal/round"
)

// gate opens every collective with a non-blocking gather of each process's op. It is where an early
// process waits, since that wait can be given up and need not burn a core; and it catches
// mismatched calls, which MPI answers with a hang or with garbage.
type gate struct {
	own     slot
	slots   []slot
	request uintptr
	done    int32
	// texts keeps the memory of a mismatch report alive for MPI.
	texts []byte
	// open is set while MPI holds the request.
	open bool
}

// slot carries a small sum's data along, which then needs no second call.
type slot struct {
	signature uint64
	data      [24]byte
}

const (
	spinTime  = 200 * time.Microsecond
	shortNap  = 10 * time.Microsecond
	longWait  = 200 * time.Millisecond
	longNap   = time.Millisecond
	slotBytes = unsafe.Sizeof(slot{})
)

func (w *World) pass(wait round.Wait, op round.Op, data []byte) error {
	g := &w.gate
	g.own.signature = op.Signature()
	copy(g.own.data[:], data)
	if err := w.gather(wait, address(&g.own), address(&g.slots[0]), slotBytes); err != nil {
		return err
	}
	for process := range g.slots {
		if g.slots[process].signature != g.slots[0].signature {
			return w.mismatch(wait, op, process)
		}
	}
	return nil
}

// mismatch runs on every process, since all see the same slots.
func (w *World) mismatch(wait round.Wait, op round.Op, other int) error {
	const size = 256
	w.gate.texts = make([]byte, (len(w.gate.slots)+1)*size)
	own, all := w.gate.texts[:size], w.gate.texts[size:]
	copy(own[:size-1], op.String())
	if err := w.gather(wait, address(&own[0]), address(&all[0]), size); err != nil {
		return err
	}
	return round.Mismatch(0, firstLine(all), w.Layout[other], firstLine(all[other*size:]))
}

func (w *World) gather(wait round.Wait, own, all, size uintptr) error {
	g := &w.gate
	code := w.call(w.iallgather, own, size, w.byte, all, size, w.byte, w.world, address(&g.request))
	g.open = true
	var began time.Time
	for polls := 1; code == 0; polls++ {
		if code = w.call(w.test, address(&g.request), address(&g.done), w.ignoreStatus); code == 0 && g.done != 0 {
			g.open = false
			break
		}
		if polls%16 != 0 {
			continue
		}
		if err := wait.Err(); err != nil {
			return err
		}
		if began.IsZero() {
			began = time.Now()
		}
		pause(time.Since(began), polls/16)
	}
	return w.check(code)
}

func pause(waited time.Duration, pauses int) {
	switch {
	case waited > longWait:
		time.Sleep(longNap)
	case waited > spinTime:
		// On a single core, the loader and the heartbeat run only if this goroutine steps aside.
		if pauses%16 == 0 {
			runtime.Gosched()
		}
		nap(shortNap)
	}
}
