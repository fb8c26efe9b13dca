package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/gopipe/gopipe/internal/atomicfile"
	"github.com/gopipe/gopipe/internal/checkpoint"
)

// Checkpoints says when a run is saved, beside when it stops and when it ends, and what is kept.
type Checkpoints struct {
	// Every defaults to 1 epoch, unless When is set.
	Every Interval `yaml:"every"`
	// When holds further triggers.
	When When `yaml:"when"`
	// Keep is how many of the newest checkpoints stay; 0 keeps all.
	Keep int `yaml:"keep"`
	// Best spares the best checkpoints from Keep.
	Best KeepBest `yaml:"best"`
	// Files holds further files, by name, that every checkpoint stores.
	Files map[string][]byte `yaml:"-"`
	// CheckFiles, unless nil, sees the files of the checkpoint to resume from; an error refuses the resume.
	CheckFiles func(stored map[string][]byte) error `yaml:"-"`
}

// KeepBest saves a checkpoint whenever a watched value is among its best so far, and keeps it while it is.
type KeepBest struct {
	// Watch names the value, such as dev.bleu.
	Watch string `yaml:"watch"`
	// Keep is how many count as the best; 0 means 1.
	Keep int `yaml:"keep"`
}

// Validate reports a setting that cannot work. The message begins with its key.
func (c Checkpoints) Validate() error {
	switch {
	case c.Keep < 0:
		return fmt.Errorf("keep is %d: give the number of checkpoints to keep, or leave it out to keep all", c.Keep)
	case c.Best.Keep < 0:
		return fmt.Errorf("best.keep is %d: give the number of best checkpoints to keep", c.Best.Keep)
	case c.Best.Keep > 0 && c.Best.Watch == "":
		return errors.New("best.watch is missing: name the value that says which are best, such as dev.loss")
	}
	for name := range c.Files {
		if err := checkpoint.CheckFileName(name); err != nil {
			return fmt.Errorf("files: %w", err)
		}
	}
	return nil
}

func (b KeepBest) keep() int { return cmp.Or(b.Keep, 1) }

// checkpointer is one rank's part in saving and resuming. Only rank 0 touches the files.
type checkpointer struct {
	Checkpoints
	rank  *Rank
	store checkpoint.Store
	// watched is nil unless the best are kept. Every rank follows best, as it decides when to save.
	watched *Value
	best    checkpoint.Ranking
	// reranked is true until a checkpoint names the new best.watch, which is how readers learn of it.
	reranked bool
	// idle holds a token while no checkpoint is being written. Whoever has taken it has draft and snapshot.
	idle  chan struct{}
	draft *checkpoint.Draft
	// snapshot is the host's copy of an accelerator's state.
	snapshot []float32
	// linkless is true once the file system has refused a symbolic link.
	linkless bool
}

// attach gives every rank rank 0's weights, new or resumed.
func (c Checkpoints) attach(ctx context.Context, r *Rank) (err error) {
	saver := &checkpointer{Checkpoints: c, rank: r, store: checkpoint.StoreOf(r.config.Output), idle: make(chan struct{}, 1)}
	saver.idle <- struct{}{}
	// A draft is left if its own writing fails, or the background work before it.
	r.closers = append(r.closers, func() { saver.draft.Discard() })
	if c.Best.Watch != "" {
		if saver.watched, err = r.Watch(c.Best.Watch); err != nil {
			return fmt.Errorf("checkpoint.best.watch: %w", err)
		}
	}
	when := append(slices.Clip(c.When.orEvery(c.Every, Interval{Epochs: 1})), TriggerFunc(func(p Progress) bool { return p.EndsTraining || saver.isAmongBest(p) }))
	if err := r.On(Hook{Name: "checkpoint", When: when, AtStop: true, deferred: true, Run: saver.save}); err != nil {
		return err
	}
	if err = saver.resume(ctx); r.Number() == 0 {
		// What was read is as large as the state, and steps make too little garbage for the collector to notice it soon.
		debug.FreeOSMemory()
	}
	return err
}

func (c *checkpointer) measuredAt(p Progress) bool {
	return c.watched != nil && c.watched.Step == p.Step
}

func (c *checkpointer) isAmongBest(p Progress) bool {
	return c.measuredAt(p) && slices.Contains(c.bestWithLatest().Steps(), p.Step)
}

func (c *checkpointer) bestWithLatest() checkpoint.Ranking {
	return c.best.With(checkpoint.Ranked{Step: c.watched.Step, Score: scoreOf(c.watched)}, c.Best.keep())
}

func scoreOf(v *Value) checkpoint.Score {
	return checkpoint.Score{Value: v.Latest, HigherIsBetter: v.HigherIsBetter}
}

// findBest ranks the checkpoints in the store. It reads those that it returns, so that no damaged one
// holds a place for which a sound one would be pruned.
func (c *checkpointer) findBest() (best checkpoint.Ranking, err error) {
	if c.watched == nil {
		return nil, nil
	}
	ranking, unranked, err := c.store.Rank(c.Best.Watch)
	if err != nil {
		return nil, err
	}
	for _, step := range unranked {
		if err := c.setAside(step); err != nil {
			return nil, err
		}
	}
	for _, entry := range ranking {
		if len(best) == c.Best.keep() {
			break
		}
		if _, err = c.store.ReadModel(entry.Step); err == nil {
			best = append(best, entry)
		} else if errors.Is(err, checkpoint.ErrDamaged) {
			c.warn(err.Error() + "; the next best takes its place")
			err = c.setAside(entry.Step)
		}
		if err != nil {
			return nil, err
		}
	}
	return best, nil
}

func (c *checkpointer) setAside(step int) error {
	aside, err := c.store.SetAside(step)
	if err == nil {
		c.warn("the damaged checkpoint is now " + aside)
	}
	return err
}

// link points the links at the last checkpoint and at the first of best. Nothing depends on them.
func (c *checkpointer) link(last int, best checkpoint.Ranking) error {
	if c.linkless {
		return nil
	}
	err := cmp.Or(c.store.Link(checkpoint.Last, last), c.store.Link(checkpoint.Best, cmp.Or(best.Steps()...)))
	if c.linkless = errors.Is(err, atomicfile.ErrNoLinks); c.linkless {
		c.warn(fmt.Sprintf("%s cannot hold symbolic links, so it has none for last and best; gopipe's commands still find them", c.store))
		return nil
	}
	return err
}

func (c *checkpointer) warn(message string) { c.rank.Log().Warn(message) }
