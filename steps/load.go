package steps

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/reugn/go-streams"

	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/gostreams"
	"github.com/gopipe/gopipe/steps/graph"
)

// work is one rank's part of one step. Its memory is reused.
type work struct {
	feeds []*engine.Feed
	// slots gives each feed's place among the batches of the job's step.
	slots []int
	// ownCounts gives what each loss is divided by in feeds, and counts those on all ranks.
	ownCounts, counts []int64
	// ownTokens gives the rows of each loss's target in feeds, and tokens the most that one has on all ranks.
	ownTokens        []int64
	examples, tokens int64

	progress Progress
	// consumed is the job's batches in the pass after this step.
	consumed int
	// loaded is when the rank had the data to agree on the step.
	loaded time.Time
	// waitedForData and waitedForPeers split the time for which the step kept the executor waiting.
	waitedForData, waitedForPeers time.Duration
	// computedInExchange is the part of the exchange for which the rank ran kernels, its own or a sibling's.
	computedInExchange time.Duration
}

// workPool recycles work between the goroutine that loads and the one that computes.
type workPool struct {
	graph *graph.Graph
	idle  chan *work
}

// mostWork is what a rank has under way: a step each is being packed, looked at, agreed and computed.
const mostWork = 4

// newWorkPool makes all the work at once and hands it out in turn, so that the first steps give each its memory.
func newWorkPool(g *graph.Graph) *workPool {
	p := &workPool{graph: g, idle: make(chan *work, 2*mostWork)}
	for range mostWork {
		p.idle <- p.newWork()
	}
	return p
}

func (p *workPool) newWork() *work {
	losses := len(p.graph.Losses())
	return &work{ownCounts: make([]int64, losses), counts: make([]int64, losses), ownTokens: make([]int64, losses)}
}

// get returns work with no batch.
func (p *workPool) get() *work {
	select {
	case w := <-p.idle:
		clear(w.ownCounts)
		clear(w.ownTokens)
		w.feeds, w.slots, w.examples, w.computedInExchange = w.feeds[:0], w.slots[:0], 0, 0
		return w
	default:
		return p.newWork()
	}
}

func (p *workPool) put(w *work) {
	select {
	case p.idle <- w:
	default:
	}
}

// pack checks and copies a share's batches, and gives the share back.
func (p *workPool) pack(share *pipe.Share) (*work, error) {
	defer share.Release()
	w := p.get()
	w.slots = append(w.slots, share.Slots...)
	for i, batch := range share.Batches {
		if i < cap(w.feeds) && w.feeds[:i+1][i] != nil {
			w.feeds = w.feeds[:i+1]
		} else {
			w.feeds = append(w.feeds, engine.Of(p.graph).NewFeed())
		}
		if err := w.feeds[i].Pack(batch); err != nil {
			return nil, err
		}
		w.feeds[i].AddCounts(w.ownCounts)
		w.feeds[i].AddTokens(w.ownTokens)
		w.examples += int64(batch.Len())
	}
	return w, nil
}

// loader gives one rank's steps of one epoch, and always knows whether another follows.
type loader struct {
	next func() (*work, error, bool)
	stop func()
	// coming is the next step, or fault why it cannot be loaded; neither is set after the rank's last.
	coming *work
	fault  error
}

func openLoader(ctx context.Context, data *pipe.Dataset, epoch *pipe.Epoch, consumed int, pool *workPool) *loader {
	ctx, cancel := context.WithCancel(ctx)
	pack := func(share *pipe.Share) (*work, error) {
		w, err := pool.pack(share)
		if err != nil {
			return nil, fmt.Errorf("data.%s: %w", data.Name(), err)
		}
		return w, nil
	}
	next, stop := iter.Pull2(gostreams.Through[*pipe.Share, *work](ctx, epoch.Shares(ctx, consumed),
		func(shares streams.Source) streams.Outlet { return shares.Via(gostreams.Map(ctx, pack)) }))
	l := &loader{next: next, stop: func() { cancel(); stop() }}
	l.coming, l.fault, _ = l.next()
	return l
}

// take returns the coming step, or nil, once it has looked at the one after.
func (l *loader) take() (*work, error) {
	if l.fault != nil {
		return nil, l.fault
	}
	w := l.coming
	l.coming, l.fault, _ = l.next()
	return w, nil
}

func (l *loader) hasMore() bool { return l.coming != nil || l.fault != nil }
