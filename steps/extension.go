package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Extension adds work to a run.
type Extension interface {
	// Attach is called once for every rank, concurrently, before the first step. It registers hooks
	// and observers; all ranks must register the same hooks.
	Attach(ctx context.Context, r *Rank) error
}

// ExtensionFunc is an Extension's Attach as a function.
type ExtensionFunc func(ctx context.Context, r *Rank) error

// Attach calls f.
func (f ExtensionFunc) Attach(ctx context.Context, r *Rank) error { return f(ctx, r) }

// Hook is work that every rank does between two steps, while training waits. Hooks run in the order
// of their registration, once the step is known to be finite. However long one takes, no deadline runs out.
type Hook struct {
	// Name is unique within the run.
	Name string
	// When may be nil for a hook that runs only AtStop.
	When Trigger
	// AtStop also runs the hook, as the last thing, when the run stops early.
	AtStop bool
	Run    func(ctx context.Context, p Progress) error
}

// ErrStop ends the run in order at this step, if the same hook returns it on all ranks.
var ErrStop = errors.New("a hook stopped the run")

// errInterrupted is returned by a hook that gave up because all ranks agreed to stop.
var errInterrupted = errors.New("interrupted")

// On registers a hook.
func (r *Rank) On(hook Hook) error {
	if slices.ContainsFunc(r.hooks, func(h Hook) bool { return h.Name == hook.Name }) {
		return fmt.Errorf("two hooks are called %q: rename one", hook.Name)
	}
	r.hooks = append(r.hooks, hook)
	return nil
}

// Observe has this rank's reports passed to observer, in order and in the background, while training
// goes on. It runs before the hooks of the same step and never beside one. It must not keep the Report.
func (r *Rank) Observe(observer func(*Report) error) {
	r.reporter.observers = append(r.reporter.observers, observer)
}

// fire runs the hooks that the latest step triggers.
func (r *Rank) fire(ctx context.Context) error {
	for _, hook := range r.hooks {
		if hook.When != nil && hook.When.Fires(r.progress) {
			r.due = append(r.due, hook.Name)
		}
	}
	return r.runDue(ctx)
}

// runDue works through r.due. What an interruption leaves there goes into the checkpoint,
// so that the resumed run makes up for it.
func (r *Rank) runDue(ctx context.Context) error {
	var stop error
	for _, hook := range r.hooks {
		if !slices.Contains(r.due, hook.Name) {
			continue
		}
		if err := r.runHook(ctx, hook); errors.Is(err, ErrStop) {
			stop = err
		} else if err != nil {
			return err
		}
		r.due = slices.DeleteFunc(r.due, func(name string) bool { return name == hook.Name })
	}
	r.due = r.due[:0]
	return stop
}

func (r *Rank) runStopHooks(ctx context.Context) error {
	for _, hook := range r.hooks {
		if hook.AtStop {
			if err := r.runHook(ctx, hook); err != nil && !errors.Is(err, ErrStop) {
				return err
			}
		}
	}
	return nil
}

func (r *Rank) runHook(ctx context.Context, hook Hook) error {
	if err := r.reporter.flush(ctx); err != nil {
		return err
	}
	r.setBusy(hook.Name)
	defer r.setBusy("")
	return hook.Run(ctx, r.progress)
}

// setBusy excuses this rank from deadlines while it does what; the empty string ends that.
func (r *Rank) setBusy(what string) {
	if r.busyDone != nil {
		r.busyDone()
		r.busyDone = nil
	}
	if what != "" {
		r.busyDone = r.control.Busy(what)
	}
}
