package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/device"
)

const (
	// pieceBytes is the most data in a frame, so that heartbeats and other lanes get their turn.
	pieceBytes = 256 << 10
	// piecesAhead is how much of a sum a process sends before it needs an answer.
	piecesAhead = 4
	opFields    = 5
)

// exchange runs one lane's collectives through the hub: every process sends its op and its data,
// and the hub, which adds in the order of the processes, sends back the result.
type exchange struct {
	link *Link
	lane uint64
	// op is the encoding of the current one.
	op []byte
}

// Exchange returns the collectives of the named lane.
func (l *Link) Exchange(lane string) round.Exchange {
	return &exchange{link: l, lane: round.Op{Name: lane}.Signature()}
}

func (e *exchange) Run(wait round.Wait, op round.Op, data []byte) error {
	e.op = appendOp(e.op[:0], op)
	if e.link.IsHub() {
		return e.serve(wait, op, data)
	}
	hub, own, layout := e.link.peers[0], e.link.config.Hello.Process, e.link.Layout
	hub.send(kindData, e.lane, e.op)
	switch {
	case op.Kind == round.AllReduce && len(data) > 0:
		e.send(hub, data[:min(len(data), piecesAhead*pieceBytes)])
		for from := 0; from < len(data); from += pieceBytes {
			if err := e.receive(wait, hub, piece(data, from)); err != nil {
				return err
			}
			e.send(hub, piece(data, from+piecesAhead*pieceBytes))
		}
		return nil
	case op.Kind == round.AllGather:
		e.send(hub, layout.Part(data, op.Size(), own))
	case op.Kind == round.Broadcast && layout.ProcessOf(op.Root) == own:
		e.send(hub, data)
		data = nil
	}
	return e.receiveAnswers(wait, hub, data)
}

func (e *exchange) serve(wait round.Wait, op round.Op, data []byte) error {
	if err := e.compareOps(wait, op); err != nil {
		return err
	}
	if op.Kind == round.AllReduce && len(data) > 0 {
		return e.serveSum(wait, op.Type, data)
	}
	var source *peer
	for _, p := range e.link.others() {
		var part []byte
		if op.Kind == round.AllGather {
			part = e.link.Layout.Part(data, op.Size(), p.hello.Process)
		} else if op.Kind == round.Broadcast && e.link.Layout.ProcessOf(op.Root) == p.hello.Process {
			part, source = data, p
		}
		if err := e.receive(wait, p, part); err != nil {
			return err
		}
	}
	return e.answer(wait, data, source)
}

func (e *exchange) compareOps(wait round.Wait, op round.Op) error {
	for _, p := range e.link.others() {
		f, err := e.next(wait, p)
		if err != nil {
			return err
		}
		if !bytes.Equal(f.payload, e.op) {
			return round.Mismatch(0, op.String(), e.link.Layout[p.hello.Process], describeOp(f.payload))
		}
		f.release()
	}
	return nil
}

func (e *exchange) serveSum(wait round.Wait, dtype device.DType, data []byte) error {
	for from := 0; from < len(data); from += pieceBytes {
		total := piece(data, from)
		for _, p := range e.link.others() {
			f, err := e.nextOfSize(wait, p, len(total))
			if err != nil {
				return err
			}
			round.Sum(dtype, total, f.payload)
			f.release()
		}
		for _, p := range e.link.others() {
			e.send(p, total)
		}
	}
	return nil
}

// answer sends the result to all but its source, which only hears that the call is over. Each piece
// beyond the first few waits for a receipt, or the hub would queue a whole copy for every process.
func (e *exchange) answer(wait round.Wait, data []byte, source *peer) error {
	for from := 0; from < max(len(data), 1); from += pieceBytes {
		for _, p := range e.link.others() {
			if p == source {
				continue
			}
			if from >= piecesAhead*pieceBytes {
				if err := e.receivePiece(wait, p, nil); err != nil {
					return err
				}
			}
			p.send(kindData, e.lane, piece(data, from))
		}
	}
	if source != nil {
		source.send(kindData, e.lane, nil)
	}
	return nil
}

func (e *exchange) receiveAnswers(wait round.Wait, hub *peer, data []byte) error {
	for from := 0; from < max(len(data), 1); from += pieceBytes {
		if err := e.receivePiece(wait, hub, piece(data, from)); err != nil {
			return err
		}
		if from+piecesAhead*pieceBytes < len(data) {
			hub.send(kindData, e.lane, nil)
		}
	}
	return nil
}

func piece(data []byte, from int) []byte {
	return data[min(from, len(data)):min(from+pieceBytes, len(data))]
}

func (e *exchange) send(p *peer, data []byte) {
	for from := 0; from < len(data); from += pieceBytes {
		p.send(kindData, e.lane, piece(data, from))
	}
}

func (e *exchange) receive(wait round.Wait, p *peer, data []byte) error {
	for from := 0; from < len(data); from += pieceBytes {
		if err := e.receivePiece(wait, p, piece(data, from)); err != nil {
			return err
		}
	}
	return nil
}

func (e *exchange) receivePiece(wait round.Wait, p *peer, dst []byte) error {
	f, err := e.nextOfSize(wait, p, len(dst))
	if err != nil {
		return err
	}
	copy(dst, f.payload)
	f.release()
	return nil
}

func (e *exchange) nextOfSize(wait round.Wait, p *peer, size int) (*frame, error) {
	f, err := e.next(wait, p)
	if err == nil && len(f.payload) != size {
		return nil, fmt.Errorf("%s sent %d bytes of %s, not %d: run the same build everywhere", e.link.name(p), len(f.payload), describeOp(e.op), size)
	}
	return f, err
}

func (e *exchange) next(wait round.Wait, p *peer) (*frame, error) {
	inbox := p.inbox(e.lane)
	for {
		if f := inbox.pop(); f != nil {
			return f, nil
		}
		if err := wait.Err(); err != nil {
			return nil, err
		}
		select {
		case <-inbox.filled:
		case <-wait.Job.Done():
		case <-wait.Caller.Done():
		}
	}
}

func appendOp(dst []byte, op round.Op) []byte {
	for _, field := range [opFields]int{op.Step, int(op.Kind), int(op.Type), op.Len, op.Root} {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(field))
	}
	return append(dst, op.Name...)
}

func describeOp(encoded []byte) string {
	field := func(i int) uint64 { return binary.LittleEndian.Uint64(encoded[8*i:]) }
	if len(encoded) < 8*opFields || field(1) > uint64(round.AllGather) || field(2) > uint64(device.Uint8) {
		return "something unreadable"
	}
	return round.Op{
		Step: int(field(0)), Kind: round.Kind(field(1)), Type: device.DType(field(2)), Len: int(field(3)), Root: int(field(4)),
		Name: string(encoded[8*opFields:]),
	}.String()
}
