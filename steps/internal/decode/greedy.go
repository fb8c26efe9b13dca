// Package decode generates sequences from a graph's scores.
package decode

import (
	"context"
	"fmt"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/steps/graph"
)

// Greedy extends each sequence by its best-scoring id until that is the end symbol.
type Greedy struct {
	decoder   *graph.Decoder
	stepper   *graph.Stepper
	stream    device.Stream
	pool      *device.Pool
	end       int32
	classes   int
	maxLength int
}

// Without a MaxLength, a sequence may be twice its source and a little more, or this long if it has no source.
const (
	lengthPerSource = 2
	lengthSlack     = 10
	lengthAlone     = 256
)

// Check reports why the decoder's sequences could not end.
func Check(decoder *graph.Decoder) error {
	target := decoder.Target()
	if _, ok := target.EndID(); !ok {
		return fmt.Errorf("field %q has no end symbol, so decoding cannot stop: encode it with append: eos", target.Name)
	}
	return nil
}

// NewGreedy returns a search for a decoder that passes Check. The pool belongs to the model's stream.
// MaxLength bounds each output; 0 derives a bound from its source.
func NewGreedy(model *graph.Model, decoder *graph.Decoder, stream device.Stream, pool *device.Pool, maxLength int) *Greedy {
	target := decoder.Target()
	end, _ := target.EndID()
	return &Greedy{
		decoder: decoder, stepper: model.NewStepper(decoder), stream: stream, pool: pool,
		end: end, classes: target.Classes, maxLength: maxLength,
	}
}

// Decode returns each example's ids, without the end symbol.
func (g *Greedy) Decode(ctx context.Context, weights graph.Weights, feed *graph.Feed) ([][]int32, error) {
	n := feed.Examples()
	outputs, limits := make([][]int32, n), make([]int32, n)
	growing, chosen := make([]int32, n), make([]int32, n)
	for i := range n {
		growing[i], limits[i] = int32(i), int32(g.limit(feed, i))
	}
	if err := g.stepper.Begin(weights, feed, limits); err != nil {
		return nil, err
	}
	defer g.stepper.End()
	best := g.pool.Get(device.Int32, n)
	defer g.pool.Put(best)
	for len(growing) > 0 {
		scores := g.stepper.Step(growing, chosen)
		device.Launch(g.stream, kernel.ArgMax{IDs: best, X: scores, Rows: len(growing), Cols: g.classes})
		g.stream.Download(device.Bytes(chosen), best.Slice(0, len(growing)))
		if err := g.stream.Sync(ctx); err != nil {
			return nil, err
		}
		kept := 0
		for i, example := range growing {
			if chosen[i] == g.end {
				continue
			}
			if outputs[example] = append(outputs[example], chosen[i]); len(outputs[example]) < int(limits[example]) {
				growing[kept], chosen[kept] = example, chosen[i]
				kept++
			}
		}
		growing, chosen = growing[:kept], chosen[:kept]
	}
	return outputs, nil
}

func (g *Greedy) limit(feed *graph.Feed, example int) int {
	if g.maxLength > 0 {
		return g.maxLength
	}
	if source, ok := g.decoder.SourceLength(feed, example); ok {
		return lengthPerSource*source + lengthSlack
	}
	return lengthAlone
}

// Reference returns an example's target without its end symbol, sharing the feed's memory,
// and whether it had one.
func Reference(decoder *graph.Decoder, feed *graph.Feed, example int) ([]int32, bool) {
	target := decoder.Target()
	ids := feed.IDs(target.Name, example)
	end, _ := target.EndID()
	if last := len(ids) - 1; last >= 0 && ids[last] == end {
		return ids[:last], true
	}
	return ids, false
}
