package wire

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/collective/internal/watch"
)

// lingerTime is how long Close lets last frames travel.
const lingerTime = 500 * time.Millisecond

// Config describes this process to the control channel.
type Config struct {
	Hello Hello
	// Job enters the proofs, so that jobs with one secret stay apart.
	Job string
	// Timeout is the job's. The hub's holds for all, since they must tick alike.
	Timeout time.Duration
	// Failed ends when the job fails, which Fail causes. Every other process then learns the cause.
	Failed context.Context
	Fail   func(error)
	Log    *slog.Logger
}

// Link is a process's end of the control channel.
type Link struct {
	Welcome Welcome
	Layout  round.Layout

	config Config
	// door is nil except at the hub.
	door *door
	// peers is indexed by process: all but 0 at the hub, only 0 elsewhere. It is fixed once started is set.
	mu      sync.Mutex
	peers   []*peer
	joined  int
	started bool

	// byes counts the peers that are done, and allDone closes after the last.
	byes    atomic.Int32
	allDone chan struct{}
	// over is set once a closed connection is no longer a death.
	over     atomic.Bool
	welcomed chan struct{}
	workers  sync.WaitGroup
	unwatch  func() bool
}

func newLink(config Config, peers int) *Link {
	l := &Link{config: config, peers: make([]*peer, peers), allDone: make(chan struct{}), welcomed: make(chan struct{})}
	l.unwatch = context.AfterFunc(config.Failed, l.hangUp)
	return l
}

// IsHub reports whether this is process 0.
func (l *Link) IsHub() bool { return l.door != nil }

// others returns the peers of a started link.
func (l *Link) others() []*peer {
	if l.IsHub() {
		return l.peers[1:]
	}
	return l.peers
}

func (l *Link) serve(p *peer) {
	l.workers.Go(p.write)
	l.workers.Go(func() {
		err := l.read(p)
		switch {
		case l.over.Load():
		case errors.Is(err, errBadMessage):
			l.config.Fail(fmt.Errorf("%s sent a %w: run the same build everywhere, and check the network", l.name(p), err))
		default:
			l.config.Fail(fmt.Errorf("%s died: its connection closed; see its log, and whether it was killed or ran out of memory", l.name(p)))
		}
	})
}

func (l *Link) read(p *peer) error {
	in := bufio.NewReader(p.conn)
	var header [headerBytes]byte
	for {
		f, err := readFrame(in, &header, mostPayload)
		if err != nil {
			return err
		}
		p.silent.Store(0)
		if f.kind == kindData {
			p.inbox(f.lane).push(f)
			continue
		}
		if err := l.handle(p, f); err != nil {
			return fmt.Errorf("%w: %w", errBadMessage, err)
		}
		f.release()
	}
}

func (l *Link) handle(p *peer, f *frame) error {
	switch {
	case f.kind == kindFail:
		l.config.Fail(errors.New(string(f.payload)))
	case f.kind == kindBye && !l.IsHub():
		if !l.over.Swap(true) && l.byes.Add(1) == 1 {
			close(l.allDone)
		}
	case f.kind == kindBye:
		if int(l.byes.Add(1)) == len(l.peers)-1 {
			close(l.allDone)
		}
	case f.kind == kindWelcome && !l.IsHub():
		return l.acceptWelcome(p, f.payload)
	case f.kind == kindBeat && l.IsHub():
		var reports []watch.Report
		if err := json.Unmarshal(f.payload, &reports); err != nil {
			return err
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		// A report may replace one that the judge has not seen.
		for i := range min(len(reports), len(p.reports)) {
			reports[i].Busy = reports[i].Busy || p.reports[i].Busy
		}
		p.reports = reports
	case f.kind != kindBeat:
		return fmt.Errorf("unexpected kind %d", f.kind)
	}
	return nil
}

// name says which ranks a peer holds, as far as that is known yet.
func (l *Link) name(p *peer) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	ranks := []int{p.hello.Process}
	if l.started {
		ranks = l.Layout.RanksOf(p.hello.Process)
	}
	if p.hello.Host == "" {
		return watch.Names(ranks)
	}
	return fmt.Sprintf("%s (%s)", watch.Names(ranks), p.hello.where())
}

// Beat sends this process's heartbeat, and returns the latest news of its peers' ranks.
// It is called once a tick.
func (l *Link) Beat(own []watch.Report) (news []watch.Sighting) {
	var payload []byte
	if !l.IsHub() {
		payload = encode(own)
	}
	for _, p := range l.others() {
		p.send(kindBeat, 0, payload)
		silent := int(p.silent.Add(1))
		p.mu.Lock()
		for i, rank := range l.Layout.RanksOf(p.hello.Process) {
			sighting := watch.Sighting{Rank: rank, Silent: silent}
			if i < len(p.reports) {
				sighting.Report = p.reports[i]
				p.reports[i].Busy = false
			}
			news = append(news, sighting)
		}
		p.mu.Unlock()
	}
	return news
}

// Leave returns once every process has called it, or with the job's failure.
func (l *Link) Leave() error {
	if !l.IsHub() {
		l.peers[0].send(kindBye, 0, nil)
	}
	select {
	case <-l.allDone:
		l.over.Store(true)
		return nil
	case <-l.config.Failed.Done():
		return context.Cause(l.config.Failed)
	}
}

// hangUp tells the peers how the job has ended.
func (l *Link) hangUp() {
	kind, text := kindBye, ""
	if cause := context.Cause(l.config.Failed); cause != nil {
		kind, text = kindFail, cause.Error()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.peers {
		if p != nil {
			p.hangUp(kind, text)
		}
	}
}

// Close ends the link, after Leave or the job's failure.
func (l *Link) Close() {
	l.unwatch()
	l.over.Store(true)
	if l.IsHub() {
		l.door.close()
	}
	l.hangUp()
	disconnect := func() {
		for _, p := range l.peers {
			if p != nil {
				p.conn.Close()
			}
		}
	}
	timer := time.AfterFunc(lingerTime, disconnect)
	l.workers.Wait()
	timer.Stop()
	disconnect()
}

// encode is for this package's own messages, which always encode.
func encode(message any) []byte {
	text, _ := json.Marshal(message)
	return text
}
