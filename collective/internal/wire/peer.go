package wire

import (
	"bufio"
	"net"
	"sync"
	"sync/atomic"

	"github.com/gopipe/gopipe/collective/internal/watch"
)

// peer is a proven connection to another process.
type peer struct {
	conn   net.Conn
	hello  Hello
	outbox *queue
	// last is sent ahead of whatever is queued, and ends the sending.
	last chan *frame
	// silent counts the ticks since the last frame came.
	silent atomic.Int32

	mu      sync.Mutex
	inboxes map[uint64]*queue
	reports []watch.Report
}

func newPeer(conn net.Conn, hello Hello) *peer {
	return &peer{conn: conn, hello: hello, outbox: newQueue(), last: make(chan *frame, 1), inboxes: map[uint64]*queue{}}
}

func (p *peer) send(kind kind, lane uint64, payload []byte) {
	p.outbox.push(frameOf(kind, lane, payload))
}

func (p *peer) inbox(lane uint64) *queue {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inboxes[lane] == nil {
		p.inboxes[lane] = newQueue()
	}
	return p.inboxes[lane]
}

// hangUp sends a last frame, unless one is already on its way.
func (p *peer) hangUp(kind kind, text string) {
	const mostText = 16 << 10
	select {
	case p.last <- frameOf(kind, 0, []byte(text[:min(len(text), mostText)])):
	default:
	}
}

// write sends until hangUp. It leaves errors to the reader, which may first have a cause to read.
func (p *peer) write() {
	out := bufio.NewWriter(p.conn)
	var header [headerBytes]byte
	for {
		select {
		case last := <-p.last:
			_ = last.write(out, &header)
			_ = out.Flush()
			// A full close with unread data would reset the connection, and could lose that frame.
			if conn, ok := p.conn.(*net.TCPConn); ok {
				_ = conn.CloseWrite()
			}
			return
		case <-p.outbox.filled:
		}
		for f := p.outbox.pop(); f != nil; f = p.outbox.pop() {
			_ = f.write(out, &header)
			f.release()
		}
		_ = out.Flush()
	}
}
