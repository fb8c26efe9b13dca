package pipe

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/gopipe/gopipe/internal/keyed"
	"github.com/gopipe/gopipe/sharding"
)

// Share is one rank's part of one step. It may hold no batch, and holds no empty one.
type Share struct {
	// Step counts within the epoch, from 1.
	Step    int
	Batches []*Batch
	// Slots gives each batch's index among all ranks' batches of the step.
	Slots []int
	// Skipped counts the invalid examples that were left out.
	Skipped int

	dataset  *Dataset
	released atomic.Bool
	tasks    []task
	memory   []*lentBatch
	reasons  []string
	counts   tally
}

// lentBatch is a batch that returns to its dataset.
type lentBatch struct {
	Batch
	// reserved is true once it has room for the largest batch.
	reserved bool
}

// task is a planned batch and the way to read it.
type task struct {
	reader *reader
	sharding.Batch
}

func (d *Dataset) newShare(step int) *Share {
	s := d.shares.get()
	s.Step, s.dataset = step, d
	s.Batches, s.Slots, s.tasks, s.reasons, s.counts = s.Batches[:0], s.Slots[:0], s.tasks[:0], s.reasons[:0], s.counts[:0]
	s.counts = slices.Grow(s.counts, len(d.options.Map))
	s.released.Store(false)
	return s
}

// Release hands the share's memory back for reuse, from any goroutine. A share that is never
// released stays valid, and costs an allocation.
func (s *Share) Release() {
	if s.dataset != nil && !s.released.Swap(true) {
		for _, batch := range s.memory {
			s.dataset.batches.put(batch)
		}
		s.memory = s.memory[:0]
		s.dataset.shares.put(s)
	}
}

func (s *Share) fill(ctx context.Context, key keyed.Key, check Check, largest *extent) error {
	w := s.dataset.workspaces.get()
	defer s.dataset.workspaces.put(w)
	// The tasks would otherwise keep their plan or window alive.
	defer clear(s.tasks)
	for _, task := range s.tasks {
		// Taken only now, so that a quick consumer keeps few batches in use, and those in cache.
		batch := s.dataset.batches.get()
		s.memory = append(s.memory, batch)
		skipped, err := task.reader.read(ctx, w, request{task.Entries, task.Occurrences, key, check}, &batch.Batch)
		if err != nil {
			return err
		}
		largest.reserve(batch, w)
		s.reasons = append(s.reasons, skipped...)
		s.counts.addAll(w.rows.counts)
		for row, entry := range batch.IDs {
			batch.IDs[row] = task.reader.table.id(uint32(entry))
		}
		if batch.Len() > 0 {
			s.Batches, s.Slots = append(s.Batches, &batch.Batch), append(s.Slots, task.Slot)
		}
	}
	s.Skipped = len(s.reasons)
	return nil
}

// mostReasons is the number of skipped examples an epoch that the log names.
const mostReasons = 5

// epochReport logs what the shares that one rank has taken left out or counted.
type epochReport struct {
	options *DatasetOptions
	epoch   int
	skipped int
	counts  tally
}

func (r *epochReport) add(s *Share) {
	for _, reason := range s.reasons {
		if r.skipped++; r.skipped <= mostReasons {
			r.options.logf(slog.LevelWarn, "skipped %s", reason)
		}
	}
	r.counts.addAll(s.counts)
}

func (r *epochReport) finish() {
	if r.skipped > 0 {
		r.options.logf(slog.LevelWarn, "%d invalid examples skipped in epoch %d", r.skipped, r.epoch)
	}
	for _, c := range r.counts {
		r.options.logf(slog.LevelInfo, "%d %s in epoch %d", c.n, c.what, r.epoch)
	}
}
