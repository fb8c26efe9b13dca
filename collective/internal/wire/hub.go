package wire

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/collective/internal/watch"
)

// patience is how long a rendezvous takes before the log says what it waits for.
const patience = 15 * time.Second

// Host makes this process the hub, and waits until all others have joined. It takes over the listener.
func Host(ctx context.Context, listener net.Listener, secret string, config Config) (*Link, error) {
	l := newLink(config, config.Hello.Processes)
	l.door = &door{
		listener: listener, credentials: credentials{secret, config.Job}, log: config.Log, admit: l.admit,
		room: 256 + config.Hello.Processes, accepted: make(chan struct{}),
	}
	go l.door.accept()
	reminder := time.AfterFunc(patience, func() {
		config.Log.Warn(fmt.Sprintf("still waiting at %v for %s", listener.Addr(), watch.Names(l.absent())))
	})
	defer reminder.Stop()
	select {
	case <-l.welcomed:
		return l, nil
	case <-config.Failed.Done():
	case <-ctx.Done():
		config.Fail(fmt.Errorf("%s did not join rank 0 at %v (%w): check that all were started, share the secret, and can reach that address; GOPIPE_ADDR sets another",
			watch.Names(l.absent()), listener.Addr(), context.Cause(ctx)))
	}
	l.Close()
	return nil, context.Cause(config.Failed)
}

func (l *Link) absent() (processes []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for process, p := range l.peers {
		if p == nil && process > 0 {
			processes = append(processes, process)
		}
	}
	return processes
}

// admit gives a proven process its place. A conflict fails a job that has not started, since
// nobody can tell which side is right; a running job only turns the newcomer away.
func (l *Link) admit(conn net.Conn, hello Hello) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.objection(hello); err != nil {
		if !l.started {
			l.config.Fail(err)
		}
		return err
	}
	l.peers[hello.Process] = newPeer(conn, hello)
	l.serve(l.peers[hello.Process])
	if l.joined++; l.joined == len(l.peers)-1 {
		l.welcomeAll()
	}
	return nil
}

func (l *Link) objection(hello Hello) error {
	holder := l.config.Hello
	if err := hello.conflict(holder); err != nil {
		return err
	}
	if hello.Process > 0 {
		if l.peers[hello.Process] == nil {
			return context.Cause(l.config.Failed)
		}
		holder = l.peers[hello.Process].hello
	}
	return fmt.Errorf("two processes claim rank %d, %s and %s: give each its own rank, and each job its own port",
		hello.Process, holder.where(), hello.where())
}

func (l *Link) welcomeAll() {
	hellos := []Hello{l.config.Hello}
	for _, p := range l.others() {
		hellos = append(hellos, p.hello)
	}
	all := welcomes(hellos, l.config.Timeout)
	for _, p := range l.others() {
		p.send(kindWelcome, 0, encode(all[p.hello.Process]))
	}
	l.start(all[0])
}

// start needs l.mu.
func (l *Link) start(welcome Welcome) {
	l.Welcome, l.Layout, l.started = welcome, round.NewLayout(welcome.Ranks), true
	close(l.welcomed)
}
