package steps

import (
	"context"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/engine"
)

// exchange is how ranks synchronise in a step.
type exchange interface {
	// begin starts a step, and returns the counts that this rank's gradient is normalised by.
	begin(ctx context.Context, w *work) []int64
	// finished hears that gradient[:n] has all of the current batch, which may be the rank's last.
	finished(n int, last bool)
	// finish leaves the gradient to apply, and the job's losses, in the state.
	finish(ctx context.Context, w *work) error
	afterUpdate(ctx context.Context, w *work) error
	// jobWeights returns the weights that stand for the whole job. All ranks call it together.
	jobWeights(ctx context.Context) (engine.Weights, error)
	close()
}

func (r *Rank) newExchange() (exchange, error) {
	train := r.config.Train
	if err := train.CheckGraph(r.config.Graph); err != nil {
		return nil, err
	}
	switch {
	case train.Sync.local():
		return newAveraging(r)
	case train.Exact:
		return newExactSum(r)
	case r.sumsAmongSiblings():
		return newSiblingSum(r)
	}
	sum := &gradientSum{rank: r, hooked: train.Sync.hooked()}
	summed, hook := r.state.gradient, train.Sync.Hook
	if train.Sync.Compress != "" {
		hook = collective.Compress(floatTypes[train.Sync.Compress])
	}
	if sum.hooked {
		summed = summed.Slice(0, engine.Of(r.config.Graph).TrainedLen)
	}
	if len(engine.Of(r.config.Graph).JointNodes()) > 0 && r.Ranks() > 1 {
		return newJointSum(sum), sum.open(summed, hook)
	}
	return sum, sum.open(summed, hook)
}

// gradientSum adds all ranks' gradients, bucket by bucket while the last backward pass runs.
type gradientSum struct {
	rank    *Rank
	reducer *collective.Reducer
	summed  int
	// hooked keeps the losses and statistics out of the buckets, where a hook might round them.
	hooked bool
}

func (s *gradientSum) open(summed device.Buffer, hook collective.ReduceHook) (err error) {
	s.summed = summed.Len()
	s.reducer, err = collective.NewReducer(s.rank.group, s.rank.device, summed, collective.ReducerOptions{Hook: hook})
	return err
}

func (s *gradientSum) begin(ctx context.Context, w *work) []int64 {
	s.reducer.Begin(ctx, w.progress.Step, s.rank.stream)
	return w.counts
}

func (s *gradientSum) finished(n int, last bool) {
	if last {
		s.reducer.Ready(min(n, s.summed))
	}
}

func (s *gradientSum) finish(ctx context.Context, w *work) error {
	if err := s.reducer.Finish(); err != nil || !s.hooked {
		return err
	}
	gradient := s.rank.state.gradient
	return s.rank.sumLosses(ctx, w, gradient.Slice(s.summed, gradient.Len()))
}

func (*gradientSum) afterUpdate(context.Context, *work) error { return nil }

func (s *gradientSum) jobWeights(context.Context) (engine.Weights, error) {
	return s.rank.state.weights, nil
}

func (s *gradientSum) close() { s.reducer.Close() }

func (r *Rank) sumLosses(ctx context.Context, w *work, losses device.Buffer) error {
	return r.group.AllReduce(ctx, collective.Call{Name: "loss all-reduce", Step: w.progress.Step}, r.stream, losses)
}
