package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
)

// Dial joins the hub, trying until ctx ends, and waits until all others have joined. It asks for the
// ticket before each try, since an earlier job's may lie there until the hub replaces it.
func Dial(ctx context.Context, ticket func() (Ticket, error), config Config) (*Link, error) {
	conn, err := connect(ctx, ticket, config)
	if err != nil {
		return nil, err
	}
	l := newLink(config, 1)
	hub := newPeer(conn, Hello{})
	hub.send(kindHello, 0, encode(config.Hello))
	l.mu.Lock()
	l.peers[0] = hub
	l.mu.Unlock()
	l.serve(hub)
	select {
	case <-l.welcomed:
		return l, nil
	case <-config.Failed.Done():
	case <-ctx.Done():
		// The hub knows who is missing, and its deadline is about the same.
		select {
		case <-config.Failed.Done():
		case <-time.After(lingerTime):
			config.Fail(fmt.Errorf("rank %d gave up waiting for the other ranks to join (%w): rank 0's log names them",
				config.Hello.Process, context.Cause(ctx)))
		}
	}
	l.Close()
	return nil, context.Cause(config.Failed)
}

func (l *Link) acceptWelcome(hub *peer, payload []byte) error {
	welcome, err := parseWelcome(payload, l.config.Hello)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.started {
		return errors.New("a second welcome")
	}
	hub.hello.Host, hub.hello.PID = welcome.Hub.Host, welcome.Hub.PID
	l.start(welcome)
	return nil
}

func connect(ctx context.Context, find func() (Ticket, error), config Config) (net.Conn, error) {
	var obstacle error
	remind := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		ticket, err := find()
		if err == nil {
			var conn net.Conn
			if conn, err = ticket.connect(ctx, config.Job); err == nil {
				return conn, nil
			}
		}
		if errors.Is(err, errWrongSecret) && ticket.Final {
			return nil, fmt.Errorf("rank %d cannot join rank 0: %w: give all the same GOPIPE_SECRET, and each job its own port",
				config.Hello.Process, err)
		}
		if obstacle == nil || ctx.Err() == nil {
			obstacle = err
		}
		if !remind.IsZero() && time.Now().After(remind) {
			config.Log.Warn("still trying to reach rank 0", "error", obstacle)
			remind = time.Time{}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("rank %d cannot reach rank 0 (%w): %w; check that rank 0 runs, and that its address is right",
				config.Hello.Process, context.Cause(ctx), obstacle)
		}
	}
}

func (t Ticket) connect(ctx context.Context, job string) (net.Conn, error) {
	address := net.JoinHostPort(t.Host, strconv.Itoa(t.Port))
	dialer := net.Dialer{Timeout: handshakeTime}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(handshakeTime))
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = credentials{t.Secret, job}.answer(conn)
	if !stop() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	_ = conn.SetDeadline(time.Time{})
	return conn, nil
}
