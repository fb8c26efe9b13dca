package steps

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/engine"
)

// Report is the outcome of one step, over all ranks.
type Report struct {
	Progress
	// Loss is the weighted sum of Losses, which holds the mean of each of the graph's losses.
	Loss   float64
	Losses []float64
	LR     float64
	// GradNorm is the gradient's L2 norm before clipping.
	GradNorm float64
	// Skipped is true if a float16 gradient overflowed, and LossScale is the scale from now on.
	Skipped   bool
	LossScale float64
	// Tokens counts the targets of the loss that has the most.
	Examples, Tokens int64
}

// runAhead is how many steps the host may queue before it has read the first one back.
const runAhead = 3

// receipt is what a queued step leaves for the reporter.
type receipt struct {
	report   Report
	passStep int
	// The events mark the step's parts on the device.
	began, computed, reduced, updated, ended device.Event
	waitedForData, waitedForPeers            time.Duration
	computedInExchange                       time.Duration
	clip                                     [kernel.ClipStateLen]float32
	losses                                   []float32
	// layers is empty unless the run is profiled.
	layers []layerCall
}

// reporter reads results back in the background, so that the executor never waits for the device.
type reporter struct {
	rank         *Rank
	observers    []func(*Report) error
	idle, queued chan *receipt
	// totals and lossScale belong to the reporter's goroutine, except after flush.
	totals    totals
	lossScale float32
}

func newReporter(r *Rank) (*reporter, error) {
	p := &reporter{rank: r, idle: make(chan *receipt, runAhead), queued: make(chan *receipt, runAhead)}
	for range runAhead {
		n := r.state.losses.Len()
		c := &receipt{losses: make([]float32, n), report: Report{Losses: make([]float64, n)}}
		for _, event := range []*device.Event{&c.began, &c.computed, &c.reduced, &c.updated, &c.ended} {
			var err error
			if *event, err = r.device.NewEvent(); err != nil {
				return nil, err
			}
		}
		p.idle <- c
	}
	return p, nil
}

// start runs the reporter until the returned function is called.
func (p *reporter) start(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for c := range p.queued {
			if err := p.read(ctx, c); err != nil {
				p.rank.fail(err)
				return
			}
			p.idle <- c
		}
	}()
	return func() {
		close(p.queued)
		<-done
	}
}

// begin marks the start of a step on the stream.
func (p *reporter) begin(ctx context.Context, w *work, rate float64) (*receipt, error) {
	select {
	case c := <-p.idle:
		c.report.Progress, c.report.LR = w.progress, rate
		c.report.Examples, c.report.Tokens = w.examples, w.tokens
		c.passStep = w.consumed / p.rank.config.Train.BatchesPerStep
		c.waitedForData, c.waitedForPeers = w.waitedForData, w.waitedForPeers
		p.rank.profiler.follow(c)
		p.rank.stream.Record(c.began)
		return c, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// submit queues the read-back of the step's results, and clears its losses.
func (p *reporter) submit(c *receipt) {
	stream, state := p.rank.stream, p.rank.state
	stream.Download(device.Bytes(c.clip[:]), state.clipState)
	stream.Download(device.Bytes(c.losses), state.losses)
	device.Launch(stream, kernel.Zero{Dst: state.losses})
	stream.Record(c.ended)
	p.rank.profiler.follow(nil)
	p.queued <- c
}

// flush waits until every queued step has been checked and observed.
func (p *reporter) flush(ctx context.Context) error {
	var held [runAhead]*receipt
	for i := range held {
		select {
		case held[i] = <-p.idle:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	for _, c := range held {
		p.idle <- c
	}
	return nil
}

func (p *reporter) read(ctx context.Context, c *receipt) (err error) {
	defer recoverInto(&err)
	for _, event := range [...]device.Event{c.ended, c.updated, c.reduced, c.computed, c.began} {
		if err := event.Wait(ctx); err != nil {
			return explainMemory(err, "data."+p.rank.config.Data.Name())
		}
	}
	report := &c.report
	for i, loss := range c.losses {
		report.Losses[i] = float64(loss)
	}
	report.Loss = engine.Of(p.rank.config.Graph).TotalLoss(report.Losses)
	report.GradNorm, report.LossScale = float64(c.clip[kernel.ClipNorm]), float64(c.clip[kernel.ClipLossScale])
	report.Skipped = c.clip[kernel.ClipSkip] != 0
	if err := p.checkFinite(report, c.passStep); err != nil {
		return err
	}
	p.totals.add(totals{
		steps: 1, examples: report.Examples, tokens: report.Tokens,
		computing:       c.computed.Since(c.began) + c.computedInExchange + c.updated.Since(c.reduced),
		waitingForData:  c.waitedForData,
		waitingForPeers: c.waitedForPeers + c.reduced.Since(c.computed) - c.computedInExchange + c.ended.Since(c.updated),
	})
	for _, observe := range p.observers {
		if err := observe(report); err != nil {
			return err
		}
	}
	return p.rank.profiler.read(ctx, c)
}

// checkFinite fails a step that no smaller loss scale can mend. The device has not applied it.
func (p *reporter) checkFinite(report *Report, passStep int) error {
	c, scaleWasLeast := p.rank.config, p.lossScale == 1
	p.lossScale = float32(report.LossScale)
	var cause string
	switch bad := slices.IndexFunc(report.Losses, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }); {
	case bad >= 0 && c.Train.Exact:
		cause = fmt.Sprintf("a loss or gradient is NaN, or beyond the ±%g that train.exact can add", exactLimit(c.Train.BatchesPerStep))
	case bad >= 0:
		cause = fmt.Sprintf("the loss of node %q is %v", c.Graph.Losses()[bad], report.Losses[bad])
	case report.Skipped && (!p.rank.state.scaled || scaleWasLeast):
		cause = fmt.Sprintf("the gradient's norm is %v", report.GradNorm)
	default:
		return nil
	}
	unit := "epoch"
	if c.Train.StepsPerEpoch > 0 {
		unit = "pass"
	}
	return fmt.Errorf("step %d (step %d of %s %d): %s; no checkpoint holds this step\n"+
		"lower train.optimizer.lr, lengthen train.schedule.warmup, or look at the step's examples with gopipe plan",
		report.Step, passStep, unit, report.Pass, cause)
}
