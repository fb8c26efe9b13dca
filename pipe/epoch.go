package pipe

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/gopipe/gopipe/internal/keyed"
	"github.com/gopipe/gopipe/sharding"
)

// Epoch is one rank's view of one epoch of a dataset.
type Epoch struct {
	dataset      *Dataset
	job          sharding.Job
	rank, number int
	// plan and schedule are nil for a Scanner.
	plan     *epochPlan
	schedule *sharding.Schedule
	check    Check
}

// epochPlan is what the ranks of a process share of an epoch.
type epochPlan struct {
	*sharding.Plan
	number int
	announcer
}

// Epoch plans an epoch, counted from 1, for one rank. Ranks that ask for the same one share the work.
func (d *Dataset) Epoch(ctx context.Context, job sharding.Job, rank, epoch int) (*Epoch, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	job, err := job.Complete(d.Shard())
	if err != nil {
		return nil, d.named(err)
	}
	if epoch < 1 || rank < 0 || rank >= job.Ranks {
		return nil, d.named(fmt.Errorf("there is no epoch %d for rank %d of %d: epochs count from 1, and ranks from 0", epoch, rank, job.Ranks))
	}
	e := &Epoch{dataset: d, job: job, rank: rank, number: epoch}
	if d.index == nil {
		return e, nil
	}
	if e.plan, err = d.planFor(job, epoch); err == nil {
		e.schedule, err = e.plan.Rank(rank)
	}
	if err != nil {
		return nil, d.named(err)
	}
	return e, nil
}

func (d *Dataset) planFor(job sharding.Job, epoch int) (*epochPlan, error) {
	d.planning.Lock()
	defer d.planning.Unlock()
	if d.latest == nil || d.latest.Job() != job || d.latest.number != epoch {
		d.latest = nil
		plan, err := sharding.NewPlan(d.index, d.options.Plan, job, epoch)
		if err != nil {
			return nil, err
		}
		if plan.Unused() > 0 {
			d.options.logf(slog.LevelInfo, "%d examples cut from the end of the order in epoch %d", plan.Unused(), epoch)
		}
		d.latest = &epochPlan{Plan: plan, number: epoch}
	}
	return d.latest, nil
}

// Steps returns the steps in which this rank takes part, or -1 for a stream without an index.
// In the default shard mode these are all the job's.
func (e *Epoch) Steps() int {
	if e.schedule == nil {
		return -1
	}
	return e.schedule.Steps()
}

// Examples returns the number planned for this rank, or -1 for a stream without an index.
func (e *Epoch) Examples() int {
	if e.schedule == nil {
		return -1
	}
	examples := 0
	var batches []sharding.Batch
	for step := range e.Steps() {
		batches = e.schedule.AppendStep(batches[:0], step+1)
		for _, batch := range batches {
			examples += len(batch.Entries)
		}
	}
	return examples
}

// JobSteps returns the steps after which the epoch ends for all ranks, or -1 for a stream without an index.
// Outside the default shard mode it plans every rank, so a running job agrees on the end instead.
func (e *Epoch) JobSteps() int {
	if e.plan == nil {
		return -1
	}
	steps, err := e.plan.Steps()
	if err != nil {
		// The rank that cannot be planned reports that itself.
		return e.Steps()
	}
	return steps
}

// Check calls reject for each example of a batch that its consumer cannot use. It runs on several batches at once.
type Check func(batch *Batch, reject func(row int, field, cause string))

// Require makes later Shares of a dataset that skips invalid examples also skip, and count, those that
// check rejects. Any other dataset passes them on, for the consumer to refuse.
func (e *Epoch) Require(check Check) { e.check = check }

// Shares yields this rank's share of each step, read ahead in the background. It starts after the job's
// first `consumed` batches, a whole number of steps.
func (e *Epoch) Shares(ctx context.Context, consumed int) Stream[*Share] {
	return e.read(ctx, consumed, e.dataset.view.fields)
}

// Outline yields the shares of the whole epoch with IDs and tags but no columns, and so skips no example.
func (e *Epoch) Outline(ctx context.Context) Stream[*Share] { return e.read(ctx, 0, nil) }

func (e *Epoch) read(ctx context.Context, consumed int, fields []binding) Stream[*Share] {
	d := e.dataset
	if consumed < 0 || consumed%e.job.BatchesPerStep != 0 {
		return failed[*Share](d.named(fmt.Errorf("cannot start after %d batches, which is no whole number of steps of %d: resume with the same batches_per_step",
			consumed, e.job.BatchesPerStep)))
	}
	firstStep := consumed/e.job.BatchesPerStep + 1
	key := keyed.Key(e.job.Seed).Named("stages").With(uint64(e.number))
	var check Check
	if d.options.Invalid == Skip && fields != nil {
		check = e.check
	}
	return func(yield func(*Share, error) bool) {
		reading, stop := context.WithCancel(ctx)
		defer stop()
		planned := e.indexedShares(firstStep, fields)
		if e.schedule == nil {
			planned = e.windowedShares(reading, firstStep, fields)
		}
		var largest *extent
		if d.options.Training && e.schedule != nil && fields != nil {
			d.surveying.Do(func() { d.largest = survey(d.index, e.schedule) })
			largest = d.largest
			e.expectReaders(1)
			defer e.expectReaders(-1)
		}
		report := epochReport{options: &d.options, epoch: e.number, counts: make(tally, 0, len(d.options.Map))}
		defer report.finish()
		fill := func(ctx context.Context, s *Share) (*Share, error) { return s, s.fill(ctx, key, check, largest) }
		for share, err := range mapAhead(reading, planned, d.options.Workers, d.options.Prefetch, fill) {
			if err != nil {
				stop()
				if ctx.Err() == nil {
					err = d.named(err)
				}
				yield(nil, err)
				return
			}
			report.add(share)
			if !yield(share, nil) {
				stop()
				return
			}
		}
	}
}

// sharesBesidePrefetch are the one that waits for a place, and those on their way through the consumer's flow.
const sharesBesidePrefetch = 4

// expectReaders tells the dataset how much more of its memory may be in use at once.
func (e *Epoch) expectReaders(more int) {
	d, batchesPerShare := e.dataset, (e.job.BatchesPerStep+e.job.Ranks-1)/e.job.Ranks
	shares := more * (d.options.Prefetch + sharesBesidePrefetch)
	d.shares.expect(shares)
	d.batches.expect(shares * batchesPerShare)
	d.workspaces.expect(more * d.options.Workers)
}

// indexedShares yields shares that know what they will hold.
func (e *Epoch) indexedShares(firstStep int, fields []binding) Stream[*Share] {
	return func(yield func(*Share, error) bool) {
		t := e.dataset.view.table
		if source, ok := t.source.(Lookahead); ok {
			defer e.plan.leave(e)
			e.plan.join(e, source, firstStep)
		}
		r := t.reader(fields, true)
		var batches []sharding.Batch
		for step := firstStep; step <= e.Steps(); step++ {
			share := e.dataset.newShare(step)
			batches = e.schedule.AppendStep(batches[:0], step)
			for _, batch := range batches {
				share.tasks = append(share.tasks, task{r, batch})
			}
			if !yield(share, nil) {
				return
			}
		}
	}
}
