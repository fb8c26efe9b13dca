package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/room"
	"github.com/gopipe/gopipe/pipe"
)

// Normalize gives each channel of a float field mean 0 and variance 1, as float32. A channel that
// never varies is only shifted. Datasets share the statistics by sharing the pointer to the stage.
type Normalize struct {
	Field string `yaml:"field"`
	// To names the result, if it is not to replace Field.
	To string `yaml:"to"`
	// Over is "dataset", the default, for the statistics of the training data, or "sequence" for each example's own.
	Over string `yaml:"over"`
	// Mean and Std, a value a channel, replace the statistics of the training data.
	Mean []float64 `yaml:"mean"`
	Std  []float64 `yaml:"std"`
	// Stats is the name under which the stages of a pipeline file share statistics. It defaults to Field.
	Stats string `yaml:"stats"`

	own    statistics
	shared *statistics
}

// statistics are the training data's moments, once they are known.
type statistics struct {
	sync.Mutex
	moments
	// from is the dataset that they were taken from, unless they were restored.
	from *pipe.View
}

// moments is part of the checkpoint format.
type moments struct {
	Mean []float64 `json:"mean"`
	Std  []float64 `json:"std"`
}

// Save implements Learned.
func (s *statistics) Save() (json.RawMessage, error) {
	s.Lock()
	defer s.Unlock()
	if s.Mean == nil {
		return nil, nil
	}
	return json.Marshal(s.moments)
}

// Restore implements Learned.
func (s *statistics) Restore(saved json.RawMessage) error {
	s.Lock()
	defer s.Unlock()
	return json.Unmarshal(saved, &s.moments)
}

// Resolve implements Resolver.
func (n *Normalize) Resolve(env *Env) error {
	n.shared = Shared(env, "statistics."+cmp.Or(n.Stats, n.Field), new(statistics))
	return nil
}

// NeedsTraining implements Learner.
func (n *Normalize) NeedsTraining() bool {
	stats := cmp.Or(n.shared, &n.own)
	stats.Lock()
	defer stats.Unlock()
	return n.Over != "sequence" && n.Mean == nil && stats.Mean == nil
}

// Bind implements pipe.Stage.
func (n *Normalize) Bind(ctx context.Context, v *pipe.View) error {
	input, err := v.Field(n.Field)
	if err = cmp.Or(err, oneOf("over", n.Over, "dataset", "sequence")); err != nil {
		return err
	}
	if !input.Type.IsFloat() || input.StepSize() == 0 {
		return fmt.Errorf("field %q is %s, and normalize takes floats: cast it first", n.Field, input.Signature())
	}
	fixed, err := n.fixedMoments(ctx, v, input)
	if err != nil {
		return err
	}
	if fixed.Mean != nil && len(fixed.Mean) != input.StepSize() {
		return fmt.Errorf("field %q has %d channels, but its statistics have %d: use the same features as in training", n.Field, input.StepSize(), len(fixed.Mean))
	}
	return pipe.Derivation{
		From:   []string{n.Field},
		Field:  pipe.Field{Name: cmp.Or(n.To, n.Field), Type: pipe.Float32, Sequence: input.Sequence, Shape: input.Shape, SampleRate: input.SampleRate},
		Length: pipe.SameLength,
		Apply:  fixed.normalize,
		// Few digits, so that processors that round differently agree on the dataset's fingerprint.
		Recipe: fmt.Sprintf("normalize %.6g %.6g", fixed.Mean, fixed.Std),
	}.Bind(ctx, v)
}

// fixedMoments returns no moments where each sequence uses its own.
func (n *Normalize) fixedMoments(ctx context.Context, v *pipe.View, input pipe.Field) (moments, error) {
	given := n.Mean != nil || n.Std != nil
	switch {
	case n.Over == "sequence" && (given || !input.Sequence):
		return moments{}, errors.New("over: sequence takes a sequence field, and no mean or std: remove one or the other")
	case n.Over == "sequence":
		return moments{}, nil
	case given && (len(n.Mean) == 0 || len(n.Mean) != len(n.Std) || slices.ContainsFunc(n.Std, func(std float64) bool { return !(std > 0) })):
		return moments{}, fmt.Errorf("there are %d means and %d stds: give both for each channel, every std above 0", len(n.Mean), len(n.Std))
	case given:
		return moments{n.Mean, n.Std}, nil
	}
	stats := cmp.Or(n.shared, &n.own)
	stats.Lock()
	defer stats.Unlock()
	switch {
	case stats.from == v:
		return moments{}, fmt.Errorf("an earlier stage already has the statistics %q: give this one another name with stats", cmp.Or(n.Stats, n.Field))
	case stats.Mean != nil:
		return stats.moments, nil
	case !v.Training():
		return moments{}, fmt.Errorf("the statistics of %q come from the training data, which has not given them: normalize there too and open that dataset first (in Go, with Training set), or give mean and std", n.Field)
	}
	measured, err := pipe.Remember(v, n.Field, "moments", func() (moments, error) { return measure(ctx, v, input) })
	if err == nil {
		stats.moments, stats.from = measured, v
	}
	return measured, err
}

func measure(ctx context.Context, v *pipe.View, field pipe.Field) (moments, error) {
	var s normalizeScratch
	s.reset(field.StepSize())
	err := v.Scan(ctx, field.Name, func(column *pipe.Column) error {
		for row := range column.Lengths {
			s.values = pipe.AppendRow(s.values[:0], column, row)
			s.add(s.values)
		}
		return nil
	})
	if err == nil && s.steps == 0 {
		err = fmt.Errorf("field %q has no values to take statistics from: check the source", field.Name)
	}
	s.finish()
	return s.moments, err
}

// accumulator sums values and squares relative to the first step, so that a large mean costs no precision.
type accumulator struct {
	moments
	origin []float64
	steps  int
}

func (a *accumulator) reset(channels int) {
	zeroed := func(values []float64) []float64 { return append(values[:0], make([]float64, channels)...) }
	a.Mean, a.Std, a.origin, a.steps = zeroed(a.Mean), zeroed(a.Std), zeroed(a.origin), 0
}

func (a *accumulator) add(values []float64) {
	if a.steps == 0 {
		copy(a.origin, values)
	}
	for ; len(values) > 0; values = values[len(a.origin):] {
		for i, origin := range a.origin {
			offset := values[i] - origin
			a.Mean[i] += offset
			a.Std[i] += offset * offset
		}
		a.steps++
	}
}

// finish turns the sums into moments.
func (a *accumulator) finish() {
	for i, origin := range a.origin {
		offset := a.Mean[i] / float64(a.steps)
		variance := a.Std[i]/float64(a.steps) - offset*offset
		if a.Mean[i], a.Std[i] = origin+offset, math.Sqrt(variance); variance <= 0 {
			a.Std[i] = 1
		}
	}
}

type normalizeScratch struct {
	accumulator
	values []float64
}

// Reserve implements room.Reserver.
func (s *normalizeScratch) Reserve(scale room.Scale) { s.values = room.Longer(s.values, scale.Longest) }

func (m moments) normalize(in []*pipe.Column, out *pipe.Column, rows *pipe.Rows) error {
	s := pipe.Scratch[normalizeScratch](rows)
	out.Layout()
	for row := range out.Lengths {
		s.values = pipe.AppendRow(s.values[:0], in[0], row)
		used := m
		if m.Mean == nil {
			s.reset(out.StepSize())
			s.add(s.values)
			s.finish()
			used = s.moments
		}
		dst := pipe.RowValues[float32](out, row)
		for start := 0; start < len(dst); start += len(used.Mean) {
			standardize(dst[start:], s.values[start:], used.Mean, used.Std)
		}
	}
	return nil
}

func standardize(dst []float32, values, means, stds []float64) {
	dst, values, stds = dst[:len(means)], values[:len(means)], stds[:len(means)]
	for i, mean := range means {
		dst[i] = float32((values[i] - mean) / stds[i])
	}
}
