// Package wire is the control channel: a TCP connection from every process to process 0, the hub.
// It carries the rendezvous, heartbeats, failures and collectives.
//
// Both ends prove that they know the job's secret before anything else is read. The traffic that
// follows is neither encrypted nor signed, like MPI's and NCCL's.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync"
)

type kind uint32

const (
	kindHello   kind = iota + 1 // to the hub: a Hello
	kindWelcome                 // from the hub: a Welcome
	kindBeat                    // to the hub: its ranks' watch.Reports; from the hub: empty
	kindData                    // part of a collective on a lane
	kindFail                    // the job's failure, as text
	kindBye                     // to the hub: this process is done; from the hub: all are
)

const (
	// headerBytes holds the payload's length, the kind and the lane.
	headerBytes = 16
	// mostPayload has room for the Welcome of the largest job.
	mostPayload = 16 << 20
)

var errBadMessage = errors.New("bad message")

// frame is a message in recycled memory.
type frame struct {
	kind    kind
	lane    uint64
	payload []byte
}

// spareFrames is indexed by the logarithm of the capacity.
var spareFrames [bits.UintSize]sync.Pool

func newFrame(kind kind, lane uint64, size int) *frame {
	class := bits.Len(uint(max(size, 64) - 1))
	f, ok := spareFrames[class].Get().(*frame)
	if !ok {
		f = &frame{payload: make([]byte, 1<<class)}
	}
	f.kind, f.lane, f.payload = kind, lane, f.payload[:size]
	return f
}

func frameOf(kind kind, lane uint64, payload []byte) *frame {
	f := newFrame(kind, lane, len(payload))
	copy(f.payload, payload)
	return f
}

func (f *frame) release() { spareFrames[bits.Len(uint(cap(f.payload)-1))].Put(f) }

func (f *frame) write(w io.Writer, header *[headerBytes]byte) error {
	binary.LittleEndian.PutUint32(header[0:], uint32(len(f.payload)))
	binary.LittleEndian.PutUint32(header[4:], uint32(f.kind))
	binary.LittleEndian.PutUint64(header[8:], f.lane)
	if _, err := w.Write(header[:]); err != nil {
		return err
	}
	_, err := w.Write(f.payload)
	return err
}

func readFrame(r io.Reader, header *[headerBytes]byte, most uint32) (*frame, error) {
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size, kind := binary.LittleEndian.Uint32(header[0:]), kind(binary.LittleEndian.Uint32(header[4:]))
	if size > most || kind < kindHello || kind > kindBye {
		return nil, fmt.Errorf("%w: kind %d, %d bytes", errBadMessage, kind, size)
	}
	f := newFrame(kind, binary.LittleEndian.Uint64(header[8:]), int(size))
	if _, err := io.ReadFull(r, f.payload); err != nil {
		return nil, err
	}
	return f, nil
}
