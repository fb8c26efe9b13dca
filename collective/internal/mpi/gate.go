package mpi

import (
	"encoding/binary"
	"runtime"
	"time"

	"github.com/gopipe/gopipe/collective/internal/round"
)

// gate opens every collective with a non-blocking gather of each process's op. It is where an early
// process waits, since that wait can be given up and need not burn a core; and it catches
// mismatched calls, which MPI answers with a hang or with garbage.
type gate struct {
	// slots has one for each process, this one's first.
	slots    []byte
	slotSize int
	// requests has room for an array of two MPI_Request.
	requests [2]uintptr
	done     int32
	// open is set while MPI holds a request.
	open bool
}

// A slot holds an op's signature, and the data of a small one, which then needs no second call.
const (
	signatureBytes = 8
	smallBytes     = 24
	slotBytes      = signatureBytes + smallBytes
)

const (
	spinTime = 200 * time.Microsecond
	shortNap = 10 * time.Microsecond
	longWait = 200 * time.Millisecond
	longNap  = time.Millisecond
)

func (g *gate) makeSlots(processes, size int) {
	g.slots, g.slotSize = make([]byte, processes*size), size
}

func (w *World) slot(process int) []byte {
	place := process - w.process
	if place < 0 {
		place += w.Layout.Processes()
	}
	return w.gate.slots[place*w.gate.slotSize:][:w.gate.slotSize]
}

func (w *World) smallData(process int) []byte { return w.slot(process)[signatureBytes:] }

func (w *World) pass(wait round.Wait, op round.Op, data []byte) error {
	binary.LittleEndian.PutUint64(w.gate.slots, op.Signature())
	copy(w.smallData(w.process), data)
	if err := w.gatherSlots(wait); err != nil {
		return err
	}
	first := binary.LittleEndian.Uint64(w.slot(0))
	for process := 1; process < w.Layout.Processes(); process++ {
		if binary.LittleEndian.Uint64(w.slot(process)) != first {
			return w.mismatch(wait, op, process)
		}
	}
	return nil
}

// mismatch runs on every process, since all see the same slots. No collective follows it.
func (w *World) mismatch(wait round.Wait, op round.Op, other int) error {
	const textBytes = 256
	w.gate.makeSlots(w.Layout.Processes(), textBytes)
	copy(w.slot(w.process), op.String())
	if err := w.gatherSlots(wait); err != nil {
		return err
	}
	return round.Mismatch(0, firstLine(w.slot(0)), w.Layout[other], firstLine(w.slot(other)))
}

// gatherSlots doubles the slots that each process holds until it has all (Bruck's algorithm).
// MPI_Iallgather does the same, but builds a schedule in every call.
func (w *World) gatherSlots(wait round.Wait) error {
	const tag = 0
	g, processes := &w.gate, w.Layout.Processes()
	size, requests := g.slotSize, address(&g.requests)
	g.open = true
	for held := 1; held < processes; held *= 2 {
		bytes := uintptr(min(held, processes-held) * size)
		to, from := uintptr((w.process-held+processes)%processes), uintptr((w.process+held)%processes)
		code := w.call(w.isend, address(&g.slots[0]), bytes, w.byte, to, tag, w.world, requests)
		if code == 0 {
			code = w.call(w.irecv, address(&g.slots[held*size]), bytes, w.byte, from, tag, w.world, requests+w.requestBytes)
		}
		if code != 0 {
			return w.check(code)
		}
		if err := w.awaitRequests(wait); err != nil {
			return err
		}
	}
	g.open = false
	return nil
}

func (w *World) awaitRequests(wait round.Wait) error {
	var began time.Time
	for polls := 1; ; polls++ {
		if code := w.call(w.testAll, 2, address(&w.gate.requests), address(&w.gate.done), w.ignoreStatus); code != 0 || w.gate.done != 0 {
			return w.check(code)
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
