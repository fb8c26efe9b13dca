package wire

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"
)

// door lets through the connections that prove the secret and say hello. It stays open for the
// whole job, so that a latecomer is told why it cannot join.
type door struct {
	listener    net.Listener
	credentials credentials
	log         *slog.Logger
	admit       func(net.Conn, Hello) error
	// room bounds the unproven connections. The oldest makes way, so idle ones cannot keep ranks out.
	room int

	mu       sync.Mutex
	unproven []net.Conn
	accepted chan struct{}
	greeters sync.WaitGroup
	warn     sync.Once
}

func (d *door) accept() {
	defer close(d.accepted)
	for {
		conn, err := d.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			d.warn.Do(func() { d.log.Warn("the control channel cannot accept a connection", "error", err) })
			time.Sleep(20 * time.Millisecond)
			continue
		}
		d.mu.Lock()
		if d.unproven = append(d.unproven, conn); len(d.unproven) > d.room {
			d.unproven[0].Close()
			d.unproven = slices.Delete(d.unproven, 0, 1)
		}
		d.mu.Unlock()
		d.greeters.Go(func() { d.greet(conn) })
	}
}

func (d *door) greet(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTime))
	hello, err := d.identify(conn)
	if evicted := !d.forget(conn); err != nil || evicted {
		if errors.Is(err, errWrongSecret) {
			d.warn.Do(func() {
				d.log.Warn("the control channel turned away a connection without the job's secret", "from", conn.RemoteAddr())
			})
		}
		conn.Close()
		return
	}
	_ = conn.SetDeadline(time.Time{})
	if err := d.admit(conn, hello); err != nil {
		_ = frameOf(kindFail, 0, []byte(err.Error())).write(conn, new([headerBytes]byte))
		conn.Close()
	}
}

func (d *door) identify(conn net.Conn) (hello Hello, err error) {
	if err := d.credentials.challenge(conn); err != nil {
		return hello, err
	}
	f, err := readFrame(conn, new([headerBytes]byte), mostHello)
	if err != nil {
		return hello, err
	}
	if f.kind != kindHello {
		return hello, errBadMessage
	}
	err = json.Unmarshal(f.payload, &hello)
	return hello, err
}

func (d *door) forget(conn net.Conn) (found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.Index(d.unproven, conn)
	if i >= 0 {
		d.unproven = slices.Delete(d.unproven, i, i+1)
	}
	return i >= 0
}

func (d *door) close() {
	d.listener.Close()
	<-d.accepted
	d.mu.Lock()
	for _, conn := range d.unproven {
		conn.Close()
	}
	d.mu.Unlock()
	d.greeters.Wait()
}
