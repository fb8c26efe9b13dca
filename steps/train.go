package steps

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/steps/optim"
)

// train runs the loop and ends the run in order.
func (r *Rank) train(ctx context.Context) (*Result, error) {
	r.timesheet.start(r)
	defer r.reporter.start(ctx)()
	r.clock.start()
	result := new(Result)
	err := r.loop(ctx)
	if !orderly(err) {
		return nil, err
	}
	if errors.Is(err, errInterrupted) {
		if result.Signal, err = r.agreeOnSignal(ctx); err != nil {
			return nil, err
		}
	}
	if err := r.reporter.flush(ctx); err != nil {
		return nil, err
	}
	totals := r.totals()
	result.Finished = r.nextPosition().epoch > r.config.Train.Epochs && r.hooks.isSettled()
	if by := r.hooks.stoppedBy; by != nil {
		result.StoppedBy = by.Name
	}
	if err := r.hooks.atEnd(ctx, result.Finished); err != nil {
		return nil, err
	}
	if err := r.finishBackground(ctx); err != nil {
		return nil, err
	}
	if r.postponed != nil {
		return nil, r.postponed
	}
	if err := r.timesheet.record(r.progress.Step); err != nil {
		return nil, err
	}
	if result.Profile, err = r.profiler.finish(ctx); err != nil {
		return nil, err
	}
	result.Scores = r.scores
	if result.Summary, err = r.summarise(ctx, totals); err != nil {
		return nil, err
	}
	return result, r.control.Sum(ctx, r.call("ending the run"), []int64{0})
}

// finishBackground holds every rank until rank 0's queue is empty.
func (r *Rank) finishBackground(ctx context.Context) error {
	if r.Number() == 0 {
		r.setBusy("work in the background")
		err := r.background.wait()
		r.setBusy("")
		if err != nil {
			return err
		}
	}
	return r.control.Sum(ctx, r.call("finishing work in the background"), []int64{0})
}

// orderly reports whether the loop may end with err without failing the job.
func orderly(err error) bool {
	return err == nil || errors.Is(err, ErrStop) || errors.Is(err, errInterrupted)
}

// loop takes steps until none is left, or returns why it stopped.
func (r *Rank) loop(ctx context.Context) (err error) {
	if err := r.hooks.settle(ctx); err != nil {
		return err
	}
	ahead := r.agreeAhead(ctx)
	defer func() { ahead.close(err) }()
	for first := true; ; first = false {
		w, err := ahead.take(ctx)
		if w == nil {
			return err
		}
		if err := r.step(ctx, w); err != nil {
			return explainMemory(err, "data."+r.config.Data.Name())
		}
		// The garbage of planning and saving an epoch may have caused a collection, which empties the stock.
		if (first || w.progress.EpochStep == 1) && r.member == r.config.Job.Members()[0] {
			stockWaits()
		}
		r.progress, r.consumed = w.progress, w.consumed
		ahead.recycle(w)
		if err := r.hooks.afterStep(ctx); err != nil {
			return err
		}
	}
}

// step queues one update. On an accelerator it waits for nothing but room to run ahead.
func (r *Rank) step(ctx context.Context, w *work) error {
	rate := r.learningRate(w.progress)
	receipt, err := r.reporter.begin(ctx, w, rate)
	if err != nil {
		return err
	}
	counts := r.exchange.begin(ctx, w)
	r.crew.begin()
	for i, feed := range w.feeds {
		r.lastBatch = i == len(w.feeds)-1
		r.model.Accumulate(r.state.weights, feed, engine.Gradient{
			Sum: r.state.gradient, Counts: counts, LossScale: r.state.lossScale, Finished: r.onFinished,
			Seed: r.config.Seed, Step: w.progress.Step, Batch: w.slots[i],
		})
		r.onFinished(r.state.gradient.Len())
	}
	r.stream.Record(receipt.computed)
	lent := r.crew.end()
	if err := r.exchange.finish(ctx, w); err != nil {
		return err
	}
	r.stream.Record(receipt.reduced)
	r.updatingCrew.begin()
	r.state.update(counts, rate)
	r.stream.Record(receipt.updated)
	receipt.computedInExchange = lent + w.computedInExchange + r.updatingCrew.end()
	if err := r.seat.awaitUpdates(ctx, r.stream); err != nil {
		return err
	}
	if err := r.exchange.afterUpdate(ctx, w); err != nil {
		return err
	}
	r.reporter.submit(receipt)
	return r.stream.Err()
}

func (r *Rank) learningRate(p Progress) float64 {
	t := &r.config.Train
	return r.plateau.Rate(t.Schedule.Plateau, t.Optimizer.LR) * t.Schedule.Factor(optim.Time{
		Step: p.Step, Epoch: p.Epoch, Epochs: t.Epochs, EpochStep: p.EpochStep, EpochSteps: p.EpochSteps,
	})
}

// position is where the next step begins.
type position struct {
	step, epoch, pass int
	// epochSteps is the steps so far in the epoch, and consumed the job's batches so far in the pass.
	epochSteps, consumed int
}

// positionAfter returns what follows the step p, at whose end the pass had given consumed batches.
func positionAfter(p Progress, consumed int) position {
	next := position{step: p.Step + 1, epoch: p.Epoch, pass: p.Pass, epochSteps: p.EpochStep, consumed: consumed}
	if p.Step == 0 || p.EndsEpoch {
		next.epoch, next.epochSteps = p.Epoch+1, 0
	}
	if p.Step == 0 || p.EndsPass {
		next.pass, next.consumed = p.Pass+1, 0
	}
	return next
}

func (r *Rank) nextPosition() position { return positionAfter(r.progress, r.consumed) }

func explainMemory(err error, dataKey string) error {
	if errors.Is(err, device.ErrOutOfMemory) {
		return fmt.Errorf("%w: lower %s.batch.max_tokens (more train.batches_per_step keep an update as large)", err, dataKey)
	}
	return err
}

// clock is the wall time of the training loop, less evaluation.
type clock struct {
	began    time.Time
	excluded time.Duration
}

func (c *clock) start() { c.began = time.Now() }

func (c *clock) elapsed() time.Duration { return time.Since(c.began) - c.excluded }

// exclude takes the time since from out of the count.
func (c *clock) exclude(from time.Time) { c.excluded += time.Since(from) }
