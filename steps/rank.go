package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/checkpoint"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/steps/internal/descent"
)

// Rank is one rank of a run, as its extensions see it.
type Rank struct {
	config  *Config
	member  *collective.Member
	control collective.Control
	stop    *stopRequest
	failure *firstFailure
	output  *output
	// settings is what all ranks have agreed that they run.
	settings map[string]string

	device   device.Device
	stream   device.Stream
	group    collective.Group
	model    *engine.Model
	state    *state
	siblings *siblings
	seat     seat
	// updatingCrew is crew where the ranks share a state, and so meet after each update.
	crew, updatingCrew crew
	exchange           exchange
	reporter           *reporter
	profiler           *profiler
	// closers undo the set-up, last first.
	closers []func()

	hooks manager
	// background is the process's queue, which only rank 0 uses.
	background *workQueue
	busyDone   func()
	progress   Progress
	// consumed is the job's batches so far in progress.Pass.
	consumed int
	scores   []Scores
	// epochLoss is the mean loss of the epoch that ended last.
	epochLoss float64
	plateau   descent.Plateau
	clock     clock
	timesheet timesheet
	// result is set when the run has ended in order.
	result *Result
	// postponed is a fault that ends the run once the training so far is saved.
	postponed error

	// lastBatch is true during the rank's last backward pass of a step.
	lastBatch  bool
	onFinished func(n int)
}

// Number returns the rank, from 0.
func (r *Rank) Number() int { return r.member.Rank }

// Ranks returns the number of ranks in the job.
func (r *Rank) Ranks() int { return r.config.Job.Size() }

// Output returns the run's output folder. Other ranks than 0 may be on hosts that do not share it.
func (r *Rank) Output() string { return r.config.Output }

// Log returns the rank's log. Only rank 0's reaches the terminal.
func (r *Rank) Log() *slog.Logger { return r.output.log }

// Control returns the rank's part in joint decisions, for hooks.
func (r *Rank) Control() collective.Control { return r.control }

// Stream returns the stream that the rank computes on, for hooks that launch kernels.
func (r *Rank) Stream() device.Stream { return r.stream }

// Scores returns the latest result of the named evaluation in this invocation. It is the same on all ranks.
// A resume forgets it, so decisions should go by Watch.
func (r *Rank) Scores(evaluation string) (Scores, bool) {
	i := slices.IndexFunc(r.scores, func(s Scores) bool { return s.Name == evaluation })
	if i < 0 {
		return Scores{}, false
	}
	return r.scores[i], true
}

// Weights returns a copy of this rank's weights by name. It is for hooks.
func (r *Rank) Weights(ctx context.Context) (map[string][]float32, error) {
	if !r.hooks.started {
		return nil, errors.New("the weights are not loaded yet in Attach: read them in a hook")
	}
	return r.namedWeights(ctx, r.state.weights.Master)
}

func (r *Rank) namedWeights(ctx context.Context, weights device.Buffer) (map[string][]float32, error) {
	flat, err := r.download(ctx, weights)
	if err != nil {
		return nil, err
	}
	return checkpoint.ByName(r.config.Graph, flat), nil
}

func (r *Rank) download(ctx context.Context, b device.Buffer) ([]float32, error) {
	values := make([]float32, b.Len())
	r.stream.Download(device.Bytes(values), b)
	return values, r.stream.Sync(ctx)
}

func (r *Rank) call(name string) collective.Call {
	return collective.Call{Name: name, Step: r.progress.Step}
}

func (r *Rank) job() sharding.Job {
	return sharding.Job{Seed: r.config.Seed, Ranks: r.Ranks(), BatchesPerStep: r.config.Train.BatchesPerStep}
}

// open does all that comes before the first step.
func (r *Rank) open(ctx context.Context) (err error) {
	if r.output, err = openOutput(r.config, r.Number(), r.Ranks()); err != nil {
		return err
	}
	r.closers = append(r.closers, r.output.close, console.LogFailure(ctx, func(cause error) {
		r.output.fileLog.Error(cmp.Or(r.failure.get(), cause).Error())
	}))
	if err := r.openDevice(); err != nil {
		return err
	}
	if r.seat, err = r.takeSeat(); err != nil {
		return err
	}
	if r.crew = r.joinCrew(); r.seat.siblings != nil {
		r.updatingCrew = r.crew
	}
	if r.state, err = newState(r.config.Graph, r.config.Train, r.device, r.stream, r.seat); err != nil {
		return err
	}
	if err := r.agreeOnSettings(ctx); err != nil {
		return err
	}
	if err := r.openGroup(ctx); err != nil {
		return err
	}
	if r.exchange, err = r.newExchange(); err != nil {
		return err
	}
	r.closers = append(r.closers, r.exchange.close)
	r.onFinished = func(n int) { r.exchange.finished(n, r.lastBatch) }
	if r.reporter, err = newReporter(r); err != nil {
		return err
	}
	r.describe()
	for _, extension := range r.config.extensions() {
		if err := extension.Attach(ctx, r); err != nil {
			return err
		}
	}
	if err := r.hooks.start(); err != nil {
		return err
	}
	if err := r.hooks.agreeOnHooks(ctx); err != nil {
		return err
	}
	r.setBusy("reading the earlier metrics")
	r.openViews()
	r.setBusy("")
	r.profiler, err = newProfiler(ctx, r)
	return err
}

// openToInfer prepares a rank that only runs the model forward: it has no output folder, optimizer or hooks.
func (r *Rank) openToInfer(ctx context.Context) error {
	r.output = terminalOutput(r.config, r.Number())
	if err := r.openDevice(); err != nil {
		return err
	}
	return r.openGroup(ctx)
}

func (r *Rank) openGroup(ctx context.Context) (err error) {
	if r.group, err = r.member.Group(ctx, r.device); err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = r.group.Close() })
	return nil
}

func (r *Rank) openDevice() error {
	r.setBusy("opening its device")
	defer r.setBusy("")
	c, name := r.config, cmp.Or(r.config.Device, "cpu")
	drivers := device.Drivers()
	i := slices.IndexFunc(drivers, func(d device.Driver) bool { return d.Name == name })
	if i < 0 {
		var linked []string
		for _, d := range drivers {
			linked = append(linked, d.Name)
		}
		return fmt.Errorf("no device %q is linked into this program (import its package): %s", name, suggest.Fix(name, linked))
	}
	processRanks := len(c.Job.Members())
	// A launcher that binds each process to its cores shows in GOMAXPROCS; one that does not, in LocalRanks.
	threads := max(min(runtime.GOMAXPROCS(0)/processRanks, hostCores()/r.member.LocalRanks), 1)
	dev, err := drivers[i].Open(device.Options{
		LocalRank: r.member.LocalRank, LocalRanks: r.member.LocalRanks, ProcessRanks: processRanks,
		Threads: cmp.Or(c.Threads, threads), TF32: c.Train.TF32, BFloat16Products: c.Train.precision() == device.BFloat16, Log: r.Log(),
	})
	if err != nil {
		return err
	}
	r.device = dev
	r.closers = append(r.closers, func() { r.seat.closeDevice(dev) })
	if r.stream, err = dev.NewStream(); err != nil {
		return err
	}
	r.model, err = engine.NewModel(engine.Of(c.Graph), dev, r.stream, c.Train.activations(dev))
	return err
}

func (r *Rank) describe() {
	c, log := r.config, r.Log()
	parameters := 0
	for _, p := range c.Graph.Params() {
		parameters += p.Len()
	}
	log.Info(c.Job.Describe())
	log.Info(fmt.Sprintf("training %s parameters in %v on %s", console.Count(parameters), c.Train.precision(), r.device.Name()))
	if mode := c.Data.Shard(); mode != sharding.Batches {
		log.Info(fmt.Sprintf("with shard: %s the results depend on the number of ranks, here %d", mode, r.Ranks()))
	}
	if c.Train.Sync.local() {
		log.Info(fmt.Sprintf("with sync.parameters the results depend on the number of ranks, here %d", r.Ranks()))
	}
	if batches := c.Train.BatchesPerStep; batches%r.Ranks() != 0 {
		log.Warn(fmt.Sprintf("%d batches a step do not divide among %d ranks, so some will idle: make train.batches_per_step a multiple",
			batches, r.Ranks()))
	}
	for _, node := range engine.Of(c.Graph).Untrained {
		log.Warn(fmt.Sprintf("no loss depends on node %q, so it is not trained", node))
	}
}

func (r *Rank) close() {
	if r.Number() == 0 {
		// The output folder stays locked while anything may still write to it.
		_ = r.background.wait()
	}
	for _, undo := range slices.Backward(r.closers) {
		undo()
	}
}
