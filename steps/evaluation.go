package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/internal/decode"
	"github.com/gopipe/gopipe/steps/internal/metrics"
)

// Evaluation is the extension that scores the model on other data. Every rank takes its share,
// and the outputs are merged, so the result does not depend on the number of ranks.
type Evaluation struct {
	Name string        `yaml:"-"`
	Data *pipe.Dataset `yaml:"-"`
	// Every defaults to 1 epoch.
	Every Interval `yaml:"every"`
	// Decode names the node whose scores greedy decoding follows; empty means only the loss.
	Decode string `yaml:"decode"`
	// MaxLength bounds a decoded sequence; 0 means twice its source's length plus 10.
	MaxLength int `yaml:"max_length"`
	// Metrics names what to compute of the decoded sequences: token_error_rate, sequence_error_rate.
	Metrics []string `yaml:"metrics"`
}

// Scores is the result of one evaluation.
type Scores struct {
	Name           string
	Step, Examples int
	// Loss is as in training, but without dropout.
	Loss float64
	// Metrics holds each of Evaluation.Metrics; rates are shares, not percentages.
	Metrics map[string]float64
	// Samples holds a few decoded examples from across the data.
	Samples []Sample
}

// Sample is one decoded example as text. Source is empty unless the model reads a field of labels.
type Sample struct {
	Tag        string `json:"tag"`
	Source     string `json:"-"`
	Hypothesis string `json:"hypothesis"`
	Reference  string `json:"reference"`
}

var fileName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+-]*$`)

// Validate reports why the evaluation cannot run on g. The message begins with the key at fault, if one is.
func (e Evaluation) Validate(g *graph.Graph) error {
	switch {
	case !fileName.MatchString(e.Name):
		return fmt.Errorf("the name %q becomes a file's: use letters, digits, '_', '-' and '.'", e.Name)
	case e.Data == nil:
		return errors.New("data is missing: name a dataset")
	case e.Data.Shard() != sharding.Batches:
		return fmt.Errorf("data.%s has shard: %s, under which the scores would depend on the ranks: leave shard out", e.Data.Name(), e.Data.Shard())
	case e.MaxLength < 0 || e.MaxLength > 1<<20:
		return fmt.Errorf("max_length is %d: give the most symbols of an output, or leave it out", e.MaxLength)
	case e.Decode == "" && len(e.Metrics) > 0:
		return errors.New("metrics compare decoded sequences: add decode, naming the node of scores before the loss")
	}
	for _, name := range e.Metrics {
		if metrics.ByName[name] == nil {
			return fmt.Errorf("metrics has the unknown %q: %s", name, suggest.Fix(name, slices.Collect(maps.Keys(metrics.ByName))))
		}
	}
	if err := g.Accepts(e.Data.Fields()); err != nil {
		return fmt.Errorf("data.%s: %w", e.Data.Name(), err)
	}
	_, err := e.newDecoder(g)
	return err
}

// CheckFirstBatch reports what only data can show of why a valid evaluation cannot run on g,
// such as references without an end symbol.
func (e Evaluation) CheckFirstBatch(ctx context.Context, g *graph.Graph) error {
	decoder, err := e.newDecoder(g)
	if err != nil {
		return err
	}
	epoch, err := e.Data.Epoch(ctx, sharding.Job{Ranks: 1}, 0, 1)
	if err != nil {
		return err
	}
	for share, err := range epoch.Shares(ctx, 0) {
		if err == nil && len(share.Batches) > 0 {
			err = e.pack(g.NewFeed(), decoder, share.Batches[0])
		}
		return err
	}
	return e.errEmpty()
}

func (e Evaluation) errEmpty() error {
	return fmt.Errorf("data.%s has no example to evaluate: check its source and filters", e.Data.Name())
}

// pack puts batch into feed, and checks that decoder, unless nil, could produce its targets.
func (e Evaluation) pack(feed *graph.Feed, decoder *graph.Decoder, batch *pipe.Batch) error {
	if err := feed.Pack(batch); err != nil {
		return fmt.Errorf("data.%s: %w", e.Data.Name(), err)
	}
	for i := 0; decoder != nil && i < batch.Len(); i++ {
		if _, ended := decode.Reference(decoder, feed, i); !ended {
			return fmt.Errorf("data.%s: example %q, field %q: it lacks the end symbol that decoding stops at: encode it with append: eos",
				e.Data.Name(), batch.Tags.At(i), decoder.Target().Name)
		}
	}
	return nil
}

// newDecoder returns nil for an evaluation that does not decode.
func (e Evaluation) newDecoder(g *graph.Graph) (*graph.Decoder, error) {
	if e.Decode == "" {
		return nil, nil
	}
	decoder, err := g.Decoder(e.Decode)
	if err == nil {
		err = decode.Check(decoder)
	}
	if err != nil {
		return nil, fmt.Errorf("decode: %w", err)
	}
	return decoder, nil
}

// Attach implements Extension.
func (e Evaluation) Attach(ctx context.Context, r *Rank) error {
	evaluator, err := newEvaluator(e, r)
	if err == nil && r.Number() == 0 {
		err = e.CheckFirstBatch(ctx, r.config.Graph)
	}
	if err != nil {
		return err
	}
	return r.On(Hook{Name: "evaluation " + e.Name, When: cmp.Or(e.Every, Interval{Epochs: 1}), Run: evaluator.run})
}
