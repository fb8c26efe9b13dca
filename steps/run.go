package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/pipe"
)

// Result says how a run ended. It is the same in every process.
type Result struct {
	Summary
	// Finished is true if all epochs are done.
	Finished bool
	// StoppedBy names the hook that ended the training early, in this invocation or an earlier one.
	StoppedBy string
	// Signal is the request on some rank's Config.Stop that ended the run, or nil.
	Signal os.Signal
	// Scores holds the latest result of each evaluation that ran in this invocation.
	Scores []Scores
	// Profile is the table of times by node, if Config.Profile asked for one.
	Profile string
}

// Run trains until the last epoch ends or the run is stopped, resuming from the output folder's
// newest checkpoint. Cancelling ctx abandons the run without a further checkpoint; Config.Stop ends it in order.
// A failure on any rank is returned in every process within a second, even if a source is still
// blocked in a read or a device still at work; only work that is already in the background queue is waited for.
func Run(ctx context.Context, config Config) (*Result, error) {
	if config.Job == nil {
		config.Job = collective.Local(1, config.Train.Timeout)
		defer config.Job.Close()
	}
	err := config.prepare()
	if err == nil && config.Output == "" {
		err = errors.New("a run needs an Output folder")
	}
	if err != nil {
		config.Job.Members()[0].Control.Abort(err)
		return nil, err
	}
	return runRanks(ctx, &config, func(ctx context.Context, r *Rank) (*Result, error) {
		if err := r.open(ctx); err != nil {
			return nil, err
		}
		var err error
		if r.result, err = r.train(ctx); err != nil {
			r.result = nil
		}
		return r.result, err
	})
}

// runRanks calls work on each of this process's ranks of config.Job, and returns the first one's result.
func runRanks[T any](ctx context.Context, config *Config, work func(context.Context, *Rank) (T, error)) (T, error) {
	members := config.Job.Members()
	stop, failure, background := new(stopRequest), new(firstFailure), newWorkQueue()
	defer stop.watch(config.Stop)()
	results, siblings := make([]T, len(members)), newSiblings(len(members))
	var ranks sync.WaitGroup
	for i, member := range members {
		r := &Rank{config: config, member: member, control: member.Control, stop: stop, failure: failure, background: background}
		r.hooks.rank, r.siblings = r, siblings
		ranks.Go(func() {
			r.run(ctx, func(ctx context.Context) (err error) {
				results[i], err = work(ctx, r)
				return err
			})
		})
	}
	if jobCtx := members[0].Control.Context(); !await(jobCtx, &ranks, background) {
		failure.set(context.Cause(jobCtx))
	}
	// A checkpoint of a sound step is worth finishing, whatever has failed since.
	_ = background.wait()
	if err := failure.get(); err != nil {
		var none T
		return none, err
	}
	return results[0], nil
}

// abandonAfter is how long a failed job waits for a rank that is in a long kernel or a blocked source.
const abandonAfter = 500 * time.Millisecond

// await reports whether all ranks have returned, which is always so unless the job has failed.
func await(jobCtx context.Context, ranks *sync.WaitGroup, background *workQueue) bool {
	returned := make(chan struct{})
	go func() {
		ranks.Wait()
		close(returned)
	}()
	select {
	case <-returned:
		return true
	case <-jobCtx.Done():
	}
	// Rank 0 waits for the queue too, and only then ends the report and unlocks the folder.
	_ = background.wait()
	select {
	case <-returned:
		return true
	case <-time.After(abandonAfter):
		return false
	}
}

func (r *Rank) run(ctx context.Context, work func(context.Context) error) {
	// The rank's context ends only through the job, so that its peers always learn the cause first.
	defer context.AfterFunc(ctx, func() { r.fail(context.Cause(ctx)) })()
	defer r.close()
	err := func() (err error) {
		defer recoverInto(&err)
		return work(r.control.Context())
	}()
	if err != nil {
		r.fail(err)
	}
}

// recoverInto makes a bug in a user's op, hook or observer fail the whole job by name, not only this process.
func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = &pipe.PanicError{Value: value, Stack: debug.Stack()}
	}
}

// failTogether returns the rank's own fault, or waits for that of the rank which is known to have one.
func (r *Rank) failTogether(ctx context.Context, own error) error {
	if own != nil {
		return own
	}
	return cmp.Or(r.control.Sum(ctx, r.call("waiting for a rank to name its fault"), []int64{0}), errUnloadable)
}

// fail ends the job on all ranks. Any of the rank's goroutines may call it.
func (r *Rank) fail(err error) {
	if cause := context.Cause(r.control.Context()); cause != nil {
		// Whatever failed now did so because the job had.
		r.failure.set(cause)
		return
	}
	if r.Ranks() > len(r.config.Job.Members()) {
		r.failure.set(fmt.Errorf("rank %d: %w", r.Number(), err))
	} else {
		r.failure.set(err)
	}
	r.control.Abort(err)
}

// firstFailure keeps the error that this process reports.
type firstFailure struct {
	mutex sync.Mutex
	err   error
}

func (f *firstFailure) set(err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.err = cmp.Or(f.err, err)
}

func (f *firstFailure) get() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.err
}
