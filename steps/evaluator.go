package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/internal/decode"
)

// evaluator is one rank's part in an Evaluation.
type evaluator struct {
	Evaluation
	rank *Rank
	feed *graph.Feed
	pool *device.Pool
	// The rest is nil unless the evaluation decodes; source also unless that reads a field of labels.
	decoder        *graph.Decoder
	search         *decode.Greedy
	target, source *pipe.Field
}

func newEvaluator(e Evaluation, r *Rank) (*evaluator, error) {
	v := &evaluator{Evaluation: e, rank: r, feed: r.config.Graph.NewFeed(), pool: device.NewPool(r.device, r.stream)}
	decoder, err := e.newDecoder(r.config.Graph)
	if decoder == nil {
		return v, err
	}
	v.decoder = decoder
	v.search, v.target = decode.NewGreedy(r.model, decoder, r.stream, v.pool, e.MaxLength), new(decoder.Target())
	for _, field := range slices.Backward(decoder.Sources()) {
		if len(field.Labels) > 0 {
			v.source = &field
		}
	}
	return v, nil
}

func (v *evaluator) run(ctx context.Context, p Progress) error {
	r := v.rank
	defer r.clock.exclude(time.Now())
	// Batches for evaluation have other sizes than those for training, so neither keeps the other's memory.
	r.model.Trim()
	defer r.model.Trim()
	weights, err := r.exchange.jobWeights(ctx)
	if err != nil {
		return err
	}
	own, err := v.evaluateShare(ctx, weights)
	if err != nil {
		return err
	}
	all, err := own.merge(ctx, r)
	if err != nil {
		return err
	}
	return v.publish(p, all)
}

// evaluateShare goes through the rank's batches. Ranks confer before each, so that a stop request is heard at once.
// Bad data or a full device counts as such a request, so that the training which led here is saved before the run fails.
func (v *evaluator) evaluateShare(ctx context.Context, weights graph.Weights) (*outputs, error) {
	r := v.rank
	epoch, err := v.Data.Epoch(ctx, sharding.Job{Seed: r.config.Seed, Ranks: r.Ranks()}, r.Number(), 1)
	if err != nil {
		return nil, err
	}
	loading, cancel := context.WithCancel(ctx)
	next, stop := iter.Pull2(epoch.Shares(loading, 0))
	defer stop()
	defer cancel()
	own := &outputs{counts: make([]int64, r.state.losses.Len())}
	for {
		// A source that blocks is no excuse for missing a deadline.
		r.setBusy("")
		share, err, more := next()
		r.postponed = cmp.Or(r.postponed, err)
		votes := []int64{voteStop: r.stop.vote() + flag(r.postponed != nil), voteHasData: flag(more)}
		if err := r.control.Sum(ctx, r.call("evaluation round"), votes); err != nil {
			return nil, err
		}
		r.setBusy("evaluation " + v.Name)
		switch {
		case votes[voteStop] > 0:
			return nil, errInterrupted
		case votes[voteHasData] == 0:
			return own, nil
		case !more:
			continue
		}
		if err := v.evaluateBatches(ctx, weights, share.Batches, own); err != nil {
			return nil, fmt.Errorf("data.%s: %w", v.Data.Name(), err)
		}
		share.Release()
	}
}

// evaluateBatches postpones the faults that leave the weights sound.
func (v *evaluator) evaluateBatches(ctx context.Context, weights graph.Weights, batches []*pipe.Batch, own *outputs) error {
	r := v.rank
	for _, batch := range batches {
		if r.postponed = v.pack(v.feed, v.decoder, batch); r.postponed != nil {
			break
		}
		err := v.evaluateBatch(ctx, weights, batch, own)
		if errors.Is(err, device.ErrOutOfMemory) {
			r.postponed = fmt.Errorf("evaluate.%s: %w: lower data.%s.batch.max_tokens", v.Name, err, v.Data.Name())
			if v.MaxLength > 0 {
				r.postponed = fmt.Errorf("%w or evaluate.%s.max_length", r.postponed, v.Name)
			}
			// The failed stream takes no more work, and the checkpoint needs one.
			r.stream, err = r.device.NewStream()
			return err
		}
		if err != nil {
			return err
		}
	}
	return nil //nolint:nilerr // r.postponed carries the fault
}

// evaluateBatch adds the outputs for batch, which is in the feed, to own.
func (v *evaluator) evaluateBatch(ctx context.Context, weights graph.Weights, batch *pipe.Batch, own *outputs) error {
	r := v.rank
	losses := v.pool.Get(device.Float32, len(own.counts))
	defer v.pool.Put(losses)
	device.Launch(r.stream, kernel.Zero{Dst: losses})
	r.model.Score(weights, v.feed, losses)
	sums, err := r.download(ctx, losses)
	if err != nil {
		return err
	}
	v.feed.AddCounts(own.counts)
	own.losses, own.ids = append(own.losses, sums), append(own.ids, batch.IDs...)
	if v.search == nil {
		return nil
	}
	hypotheses, err := v.search.Decode(ctx, weights, v.feed)
	if err != nil {
		return err
	}
	own.hypotheses = append(own.hypotheses, hypotheses...)
	for i := range batch.Len() {
		reference, _ := decode.Reference(v.decoder, v.feed, i)
		var source []int32
		if v.source != nil {
			source = v.feed.IDs(v.source.Name, i)
		}
		own.tags = append(own.tags, slices.Clone(batch.Tags.Bytes(i)))
		own.references, own.sources = append(own.references, slices.Clone(reference)), append(own.sources, slices.Clone(source))
	}
	return nil
}
