package pipe

import (
	"slices"
	"sync"

	"github.com/gopipe/gopipe/sharding"
)

// announcer tells a Lookahead what this process will read. An announcement replaces the one before,
// and no rank knows of the others, so each rank that starts announces for all that are reading.
type announcer struct {
	mutex   sync.Mutex
	reading []*Epoch
}

func (a *announcer) join(e *Epoch, source Lookahead, firstStep int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.reading = append(a.reading, e)
	steps := 0
	for _, rank := range a.reading {
		steps = max(steps, rank.Steps())
	}
	var batches []sharding.Batch
	count := 0
	for step := firstStep; step <= steps; step++ {
		for _, rank := range a.reading {
			batches = rank.schedule.AppendStep(batches, step)
		}
	}
	for _, batch := range batches {
		count += len(batch.Entries)
	}
	t, ids := e.dataset.view.table, make([]int64, 0, count)
	for _, batch := range batches {
		for _, entry := range batch.Entries {
			ids = append(ids, t.example(entry))
		}
	}
	source.Expect(ids)
}

func (a *announcer) leave(e *Epoch) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if i := slices.Index(a.reading, e); i >= 0 {
		a.reading = slices.Delete(a.reading, i, i+1)
	}
}
