package round

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// chunkBytes is small enough that a chunk is still in cache when its sum is copied out.
	chunkBytes = 64 << 10
	// spins is about as long as it takes to wake a sleeping thread.
	spins = 20000
)

// Meeting is where the ranks of one process do a series of collectives.
//
// Until all have arrived, a rank may leave again. From then on they work in each other's memory,
// and nobody leaves before the end. Whoever is awake claims chunks, so a rank that is slow to wake
// delays nobody.
type Meeting struct {
	firstRank int
	remote    Exchange
	fail      func(error)
	spins     int
	// ctx ends with the job, or when a caller gives up on other processes, which leaves them out of step.
	ctx     context.Context
	abandon context.CancelCauseFunc

	mu      sync.Mutex
	arrived int
	seats   []seat

	// The last rank to arrive resets these.
	chunks           int64
	claimed, pending atomic.Int64
}

type seat struct {
	op        Op
	data, src []byte
	signals   chan signal
	others    [][]byte
	waiting   bool
}

type signal struct {
	done bool
	err  error
}

// NewMeeting seats the given number of ranks. remote is nil if they are the whole job.
// fail must end the job's context.
func NewMeeting(job context.Context, fail func(error), firstRank, ranks int, remote Exchange) *Meeting {
	m := &Meeting{firstRank: firstRank, remote: remote, fail: fail, seats: make([]seat, ranks)}
	m.ctx, m.abandon = context.WithCancelCause(job)
	for i := range m.seats {
		m.seats[i].signals = make(chan signal, 2)
		m.seats[i].others = make([][]byte, ranks-1)
	}
	return m
}

// Poll makes ranks wait a moment before they sleep, where each has a core. It precedes any Do.
func (m *Meeting) Poll() {
	if m.remote == nil && len(m.seats) <= runtime.GOMAXPROCS(0) {
		m.spins = spins
	}
}

// Do takes a rank through op, in place in data. Only a gather has a src, and data is its result.
// left reports that the rank went away unnoticed, and may make the call again.
func (m *Meeting) Do(ctx context.Context, rank int, op Op, data, src []byte) (left bool, err error) {
	wait := Wait{Job: m.ctx, Caller: ctx}
	if err := wait.Err(); err != nil {
		return true, err
	}
	if len(m.seats) == 1 {
		copy(data[m.gatherOffset(0, op):], src)
		return false, m.exchange(wait, op, data)
	}
	own := &m.seats[rank-m.firstRank]
	if m.arrive(own, op, data, src) {
		m.start(wait, own)
	}
	for {
		for i := 0; i < m.spins && len(own.signals) == 0; i++ { //nolint:revive // an empty body is the point of a spin
		}
		var next signal
		if len(own.signals) > 0 {
			next = <-own.signals // a select would lock the channels that all ranks share
		} else {
			select {
			case next = <-own.signals:
			case <-ctx.Done():
				return m.giveUp(wait, own)
			case <-m.ctx.Done():
				return m.giveUp(wait, own)
			}
		}
		if next.done {
			return false, next.err
		}
		m.work(wait, own)
	}
}

func (m *Meeting) arrive(own *seat, op Op, data, src []byte) (last bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	own.op, own.data, own.src, own.waiting = op, data, src, true
	if m.arrived++; m.arrived < len(m.seats) {
		return false
	}
	m.arrived = 0
	for i := range m.seats {
		m.seats[i].waiting = false
	}
	return true
}

func (m *Meeting) giveUp(wait Wait, own *seat) (left bool, err error) {
	m.mu.Lock()
	left = own.waiting
	if left {
		own.waiting = false
		m.arrived--
	}
	m.mu.Unlock()
	if left {
		return true, wait.Err()
	}
	if m.remote != nil {
		m.abandon(wait.Err())
	}
	for {
		if next := <-own.signals; next.done {
			return false, next.err
		}
	}
}

func (m *Meeting) start(wait Wait, own *seat) {
	op := m.seats[0].op
	for i := range m.seats {
		if other := m.seats[i].op; other != op {
			m.fail(Mismatch(m.firstRank, op.String(), m.firstRank+i, other.String()))
			m.release(context.Cause(m.ctx))
			return
		}
	}
	m.chunks = int64(op.Size()+chunkBytes-1) / chunkBytes
	m.claimed.Store(0)
	// The extra unit keeps the round from ending before every helper has been called.
	m.pending.Store(m.chunks + 1)
	for i := range m.seats {
		if helper := &m.seats[i]; m.chunks > 1 && helper != own {
			helper.signals <- signal{}
		}
	}
	m.work(wait, own)
	m.finishUnit(wait)
}

func (m *Meeting) work(wait Wait, own *seat) {
	for {
		chunk := m.claimed.Add(1) - 1
		if chunk >= m.chunks {
			return
		}
		from := int(chunk) * chunkBytes
		m.combine(own, from, min(from+chunkBytes, own.op.Size()))
		m.finishUnit(wait)
	}
}

// combine joins a range of the ranks' inputs in the first seat's memory and, if no other process
// has anything to add, copies the result to the rest.
func (m *Meeting) combine(own *seat, from, to int) {
	op, result := own.op, m.seats[0].data
	switch op.Kind {
	case AllReduce:
		for i := range own.others {
			own.others[i] = m.seats[i+1].data[from:to]
		}
		Sum(op.Type, result[from:to], own.others...)
	case Broadcast:
		if root := op.Root - m.firstRank; root > 0 && root < len(m.seats) {
			copy(result[from:to], m.seats[root].data[from:to])
		}
	case AllGather:
		for i := range m.seats {
			offset := m.gatherOffset(i, op)
			copy(result[offset+from:offset+to], m.seats[i].src[from:to])
			if m.remote == nil {
				m.spread(offset+from, offset+to)
			}
		}
		return
	}
	if m.remote == nil {
		m.spread(from, to)
	}
}

func (m *Meeting) gatherOffset(seat int, op Op) int {
	if op.Kind != AllGather {
		return 0
	}
	return (m.firstRank + seat) * op.Size()
}

func (m *Meeting) spread(from, to int) {
	for i := 1; i < len(m.seats); i++ {
		copy(m.seats[i].data[from:to], m.seats[0].data[from:to])
	}
}

// finishUnit counts a piece of work, and ends the round after the last.
func (m *Meeting) finishUnit(wait Wait) {
	if m.pending.Add(-1) > 0 {
		return
	}
	first := &m.seats[0]
	err := m.exchange(wait, first.op, first.data)
	if err == nil && m.remote != nil {
		m.spread(0, len(first.data))
	}
	m.release(err)
}

func (m *Meeting) exchange(wait Wait, op Op, data []byte) error {
	if m.remote == nil {
		return nil
	}
	err := m.remote.Run(wait, op, data)
	if err == nil {
		return nil
	}
	if cause := wait.Err(); cause != nil {
		m.abandon(fmt.Errorf("step %d: %s was given up: %w", op.Step, op.Name, cause))
		return cause
	}
	m.fail(err)
	return context.Cause(m.ctx)
}

func (m *Meeting) release(err error) {
	for i := range m.seats {
		m.seats[i].signals <- signal{done: true, err: err}
	}
}
