package steps

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/internal/namepattern"
	"github.com/gopipe/gopipe/internal/special"
	"github.com/gopipe/gopipe/steps/graph"
	"github.com/gopipe/gopipe/steps/internal/descent"
	"github.com/gopipe/gopipe/steps/optim"
)

// A dynamic loss scale starts high, and doubles after this many steps without an overflow.
const (
	initialLossScale   = 1 << 16
	growLossScaleAfter = 2000
)

// stateLayout places all that a checkpoint holds of a rank in one float32 buffer, so that it moves
// with one copy or broadcast: the weights, each moment, the clipping state, a counter a segment.
type stateLayout struct {
	graph    *graph.Graph
	moments  []string
	segments []segment
	// scaled is true if the loss scale is dynamic.
	scaled bool
}

// segment is a run of parameters that the same losses train and that decay alike, and so are updated together.
type segment struct {
	params   []*graph.Param
	from, to int
	losses   engine.LossSet
	noDecay  bool
}

func newStateLayout(g *graph.Graph, train Train) *stateLayout {
	l := &stateLayout{graph: g, moments: descent.Moments(train.Optimizer), scaled: train.precision() == device.Float16}
	for _, p := range g.Params() {
		if !p.Trainable() {
			continue
		}
		noDecay := slices.ContainsFunc(namesOf(p), func(name string) bool { return namepattern.Any(train.Optimizer.NoDecay, name) })
		losses := engine.Of(g).TrainedBy[p.Name()]
		if n := len(l.segments); n == 0 || losses != l.segments[n-1].losses || noDecay != l.segments[n-1].noDecay {
			l.segments = append(l.segments, segment{from: p.Offset(), losses: losses, noDecay: noDecay})
		}
		last := &l.segments[len(l.segments)-1]
		last.params, last.to = append(last.params, p), p.Offset()+p.Len()
	}
	return l
}

func namesOf(p *graph.Param) []string { return append(p.Aliases(), p.Name()) }

func (t Train) checkNoDecay(g *graph.Graph) error {
	var names []string
	for _, p := range g.Params() {
		names = append(names, namesOf(p)...)
	}
	if err := namepattern.Check(t.Optimizer.NoDecay, names); err != nil {
		return fmt.Errorf("train.optimizer.no_decay: %w", err)
	}
	return nil
}

func (l *stateLayout) moment(i int) int  { return l.graph.FlatLen() + i*engine.Of(l.graph).TrainedLen }
func (l *stateLayout) clip() int         { return l.moment(len(l.moments)) }
func (l *stateLayout) counter(i int) int { return l.clip() + kernel.ClipStateLen + i }
func (l *stateLayout) len() int          { return l.counter(len(l.segments)) }

// blank makes host the state of a new run, with zeros for weights.
func (l *stateLayout) blank(host []float32) []float32 {
	clear(host)
	host[l.clip()+kernel.ClipLossScale] = 1
	if l.scaled {
		host[l.clip()+kernel.ClipLossScale] = initialLossScale
	}
	return host
}

// state is a rank's weights, gradient and optimizer on its device.
type state struct {
	*stateLayout
	stream    device.Stream
	optimizer optim.Optimizer

	seat seat

	// all may be shared with siblings. Its end, the clipping state and the counters, is then the first one's,
	// and the others have their own as counters.
	all, counters device.Buffer
	weights       engine.Weights
	// gradient holds the parameters' gradients, the losses and the statistics, so that one sum carries all.
	gradient, losses device.Buffer
	clipState        device.Buffer
	// squares is none unless the exchange has measured the gradient, of which it then leaves only the rank's part.
	squares device.Buffer
	// lossScale is none unless the scale is dynamic.
	lossScale device.Buffer
	updates   []descent.Update
}

func newState(g *graph.Graph, train Train, dev device.Device, stream device.Stream, seat seat) (*state, error) {
	s := &state{stateLayout: newStateLayout(g, train), stream: stream, optimizer: train.Optimizer, seat: seat}
	n, trained := g.FlatLen(), engine.Of(g).TrainedLen
	var allErr, countersErr, gradientErr, roundedErr error
	s.all, allErr = seat.allocState(dev, s.len())
	if seat.index > 0 {
		s.counters, countersErr = dev.Alloc(device.Float32, s.len()-s.clip())
	}
	s.gradient, gradientErr = dev.Alloc(device.Float32, engine.Of(g).GradientLen())
	if train.activations(dev) != device.Float32 {
		s.weights.Rounded, roundedErr = dev.Alloc(train.activations(dev), n)
	}
	if err := cmp.Or(allErr, countersErr, gradientErr, roundedErr); err != nil {
		return nil, fmt.Errorf("the model and its optimizer do not fit: %w: make the graph smaller", err)
	}
	device.Launch(stream, kernel.Zero{Dst: s.gradient})
	s.weights.Master, s.losses = s.all.Slice(0, n), s.gradient.Slice(trained, trained+len(g.Losses()))
	if seat.index == 0 {
		s.counters = s.all.Slice(s.clip(), s.len())
	}
	s.clipState = s.counters.Slice(0, kernel.ClipStateLen)
	if s.scaled {
		s.lossScale = s.clipState.Slice(kernel.ClipLossScale, kernel.ClipLossScale+1)
	}
	from, to := seat.part(trained)
	for i, seg := range s.segments {
		// A segment outside the rank's part is empty, and still counts its steps.
		seg.from, seg.to = min(max(seg.from, from), to), min(max(seg.to, from), to)
		counter := s.counter(i) - s.clip()
		u := descent.Update{
			Params: s.all.Slice(seg.from, seg.to), Grads: s.gradient.Slice(seg.from, seg.to),
			Steps: s.counters.Slice(counter, counter+1).As(device.Int32), Clip: s.clipState, NoDecay: seg.noDecay,
		}
		if !s.weights.Rounded.IsNone() {
			u.Rounded = s.weights.Rounded.Slice(seg.from, seg.to)
		}
		for m := range s.moments {
			u.Moments = append(u.Moments, s.all.Slice(s.moment(m)+seg.from, s.moment(m)+seg.to))
		}
		s.updates = append(s.updates, u)
	}
	return s, nil
}

// loaded queues bringing up to date what derives from all.
func (s *state) loaded() {
	if s.seat.index > 0 {
		device.Launch(s.stream, kernel.Copy{Dst: s.counters, Src: s.all.Slice(s.clip(), s.len())})
	}
	s.weights.Round(s.stream)
}

// update queues clipping and the optimizer, which leaves alone the parameters of losses that had no rows.
func (s *state) update(counts []int64, rate float64) {
	clip := kernel.Clip{State: s.clipState, Grads: s.gradient.Slice(0, engine.Of(s.graph).TrainedLen), MaxNorm: float32(s.optimizer.ClipNorm)}
	if s.scaled {
		clip.GrowAfter = growLossScaleAfter
	}
	if s.squares.IsNone() {
		device.Launch(s.stream, clip)
	} else {
		device.Launch(s.stream, special.ClipBySquares{Clip: clip, Sums: s.squares})
	}
	for i, u := range s.updates {
		if s.segments[i].losses.Counted(counts) {
			u.LR = rate
			descent.Apply(s.optimizer, s.stream, u)
		} else {
			device.Launch(s.stream, kernel.Zero{Dst: u.Grads})
		}
	}
	trained := engine.Of(s.graph).TrainedLen
	from, to := s.seat.part(trained)
	s.clearGradient(0, from)
	s.clearGradient(to, trained)
	if s.seat.index == 0 {
		engine.Of(s.graph).UpdateBuffers(s.stream, s.weights, s.gradient, s.clipState)
	} else {
		s.clearGradient(trained+s.losses.Len(), s.gradient.Len())
	}
}

func (s *state) clearGradient(from, to int) {
	if from < to {
		device.Launch(s.stream, kernel.Zero{Dst: s.gradient.Slice(from, to)})
	}
}
