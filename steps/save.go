package steps

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/atomicfile"
	"github.com/gopipe/gopipe/internal/checkpoint"
	"github.com/gopipe/gopipe/sharding"
)

// savedPosition is where a checkpoint's run stands.
type savedPosition struct {
	Progress
	// Batches is the job's batches so far in the pass over the data.
	Batches        int           `json:"batches"`
	BatchesPerStep int           `json:"batches_per_step"`
	Ranks          int           `json:"ranks"`
	Shard          sharding.Mode `json:"shard"`
	// Examples is the length of the training data, or -1 for a stream without an index.
	Examples int `json:"examples"`
	// OwnStates is true if each rank has a file of its own, under sync.parameters.
	OwnStates    bool  `json:"own_states"`
	MetricsBytes int64 `json:"metrics_bytes"`
}

// unsaved is a checkpoint in rank 0's memory.
type unsaved struct {
	position savedPosition
	hooks    *savedHooks
	scores   checkpoint.Scores
	best     checkpoint.Ranking
	// prunes is false if only the name of the watched value is new, which is no reason to remove anything.
	prunes bool
	// state is rank 0's, and weights the job's. Under sync.parameters, ownStates has each rank's.
	state, weights []float32
	ownStates      [][]float32
	// live is true if state is no copy but what training goes on with, so that it must be written first.
	live bool
}

// save takes the run's state, and leaves the wait for the disk to the background.
func (c *checkpointer) save(ctx context.Context, p Progress) error {
	r := c.rank
	if c.measuredAt(p) {
		c.best = c.bestWithLatest()
	}
	// Every rank has checked the step by now, or one of them has failed the job.
	if err := r.control.Sum(ctx, r.call("beginning a checkpoint"), []int64{0}); err != nil {
		return err
	}
	u := &unsaved{best: c.best, prunes: c.Keep > 0 && !c.reranked}
	c.reranked = false
	err := c.takeTensors(ctx, u)
	if err == nil && r.Number() == 0 {
		err = c.queue(ctx, p, u)
	}
	if err != nil {
		return err
	}
	return r.control.Sum(ctx, r.call("finishing a checkpoint"), []int64{0})
}

// takeTensors fills in the weights and optimizer state on rank 0, once the checkpoint before is written.
func (c *checkpointer) takeTensors(ctx context.Context, u *unsaved) error {
	r := c.rank
	weights, err := r.exchange.jobWeights(ctx)
	if err != nil {
		return err
	}
	if r.Number() == 0 {
		select {
		case <-c.idle:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		u.state, u.live = c.stateOnHost()
		if u.weights, err = u.state, r.stream.Sync(ctx); err == nil && r.config.Train.Sync.local() {
			u.weights, err = r.download(ctx, weights.Master)
		}
	}
	if err != nil || !r.config.Train.Sync.local() {
		return err
	}
	return c.forEachRank(ctx, func(rank int, carrier device.Buffer) error {
		device.Launch(r.stream, kernel.Copy{Dst: carrier, Src: r.state.all})
		err := r.group.Broadcast(ctx, r.call("collecting each rank's state"), r.stream, carrier, rank)
		if err != nil || r.Number() != 0 {
			return err
		}
		host, err := r.download(ctx, carrier)
		u.ownStates = append(u.ownStates, host)
		return err
	})
}

// stateOnHost returns the state itself where the host can reach it, and else queues a copy.
func (c *checkpointer) stateOnHost() (state []float32, live bool) {
	all := c.rank.state.all
	if all.OnHost() {
		return device.Values[float32](all), true
	}
	if c.snapshot == nil {
		c.snapshot = make([]float32, all.Len())
	}
	c.rank.stream.Download(device.Bytes(c.snapshot), all)
	return c.snapshot, false
}

// forEachRank lends move a buffer that can carry one rank's state, for each rank in turn.
// States travel through rank 0, so that no other rank needs the output folder.
func (c *checkpointer) forEachRank(ctx context.Context, move func(rank int, carrier device.Buffer) error) error {
	r := c.rank
	carrier, err := r.device.Alloc(device.Float32, r.state.all.Len())
	if err != nil {
		return err
	}
	defer r.device.Free(carrier)
	for rank := range r.Ranks() {
		if err := move(rank, carrier); err != nil {
			return err
		}
	}
	return r.stream.Sync(ctx)
}

// queue completes the checkpoint and hands it over, with nothing in it that training changes.
func (c *checkpointer) queue(ctx context.Context, p Progress, u *unsaved) (err error) {
	r, config := c.rank, c.rank.config
	u.position = savedPosition{
		Progress: p, Batches: r.consumed, BatchesPerStep: config.Train.BatchesPerStep,
		Ranks: r.Ranks(), Shard: config.Data.Shard(), Examples: config.Data.Len(), OwnStates: config.Train.Sync.local(),
	}
	if u.position.MetricsBytes, err = r.output.metricsSize(); err != nil {
		return err
	}
	if u.hooks, err = r.hooks.snapshot(); err != nil {
		return err
	}
	u.scores = checkpoint.Scores{Watch: c.Best.Watch, Values: map[string]checkpoint.Score{}}
	for _, v := range r.hooks.values {
		if v.Step == p.Step {
			u.scores.Values[v.Name] = scoreOf(&v.Value)
		}
	}
	if u.live {
		if err := c.writeTensors(u); err != nil {
			return err
		}
	}
	return r.later(ctx, func(context.Context) error {
		defer func() { c.idle <- struct{}{} }()
		return c.write(u)
	})
}

// writeTensors begins the draft with the weights and the optimizer.
func (c *checkpointer) writeTensors(u *unsaved) (err error) {
	if err := c.checkFinite(u.position.Step, u.weights); err != nil {
		return err
	}
	if c.draft, err = c.store.Begin(u.position.Step); err != nil {
		return err
	}
	return c.draft.Add(map[string]checkpoint.File{
		checkpoint.ModelFile:     checkpoint.ParamTensors(c.rank.config.Graph, u.weights).File(),
		checkpoint.OptimizerFile: c.rank.state.optimizerTensors(u.state).File(),
	})
}

// write saves a checkpoint, and only then removes those that it makes needless.
func (c *checkpointer) write(u *unsaved) error {
	r, step := c.rank, u.position.Step
	if !u.live {
		if err := c.writeTensors(u); err != nil {
			return err
		}
	}
	files, err := c.encode(u)
	if err != nil {
		return err
	}
	if err := r.output.metrics.Sync(); err != nil {
		return atomicfile.Explain(r.output.metrics.Name(), err)
	}
	if err := c.draft.Commit(files); err != nil {
		return err
	}
	if err := c.link(step, u.best); err != nil {
		return err
	}
	if len(u.best) > 0 && u.best[0].Step == step {
		r.Log().Info(fmt.Sprintf("saved %s, the best so far by %s", c.store.Path(step), c.Best.Watch))
	} else {
		r.Log().Info("saved " + c.store.Path(step))
	}
	if u.prunes {
		if err := c.store.Prune(c.Keep, append(u.best.Steps(), step)); err != nil {
			c.warn("could not remove an old checkpoint: " + err.Error())
		}
	}
	return nil
}

// checkFinite finds an update that has overflowed, which the step's own check comes too early to see.
func (c *checkpointer) checkFinite(step int, weights []float32) error {
	for _, p := range c.rank.config.Graph.Params() {
		if !allFinite(weights[p.Offset():][:p.Len()]) {
			return fmt.Errorf("step %d: the update has made parameter %q infinite or NaN; no checkpoint holds this step\n"+
				"lower train.optimizer.lr or weight_decay", step, p.Name())
		}
	}
	return nil
}

func allFinite(values []float32) bool {
	return !slices.ContainsFunc(values, func(x float32) bool { return x*0 != 0 })
}

// encode returns the files other than those of writeTensors.
func (c *checkpointer) encode(u *unsaved) (map[string]checkpoint.File, error) {
	r := c.rank
	hooks, err := u.hooks.file()
	if err != nil {
		return nil, err
	}
	files := map[string]checkpoint.File{checkpoint.ExtensionsFile: {hooks}}
	for rank, state := range u.ownStates {
		files[checkpoint.RankFile(rank)] = r.state.allTensors(state).File()
	}
	for name, content := range c.Files {
		files[name] = checkpoint.File{content}
	}
	for name, value := range map[string]any{
		checkpoint.SettingsFile: c.settings(),
		checkpoint.VocabsFile:   checkpoint.Vocabs(r.config.Graph),
		checkpoint.PositionFile: u.position,
		checkpoint.ScoresFile:   u.scores,
	} {
		if files[name], err = checkpoint.JSON(value); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// settings returns those that belong to the run, and not only to this invocation.
func (c *checkpointer) settings() map[string]string {
	settings := maps.Clone(c.rank.settings)
	delete(settings, stopSetting)
	return settings
}
