package steps

import (
	"context"
	"time"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/engine"
	"github.com/gopipe/gopipe/internal/special"
)

// siblingSum is the exchange of a job whose ranks all share one state. Each adds up only the part of the
// gradient that it updates, straight from the others' memory. The bits are those of gradientSum.
type siblingSum struct{ rank *Rank }

func (r *Rank) sumsAmongSiblings() bool {
	return r.seat.siblings != nil && len(r.config.Job.Members()) == r.Ranks() && !r.config.Train.Sync.hooked() &&
		len(engine.Of(r.config.Graph).JointNodes()) == 0 && r.device.Supports(special.Squares{X: r.state.gradient}.Kernel())
}

func newSiblingSum(r *Rank) (_ *siblingSum, err error) {
	r.seat.siblings.gradients[r.seat.index] = r.state.gradient
	r.state.squares, err = r.device.Alloc(device.Int64, special.Chunks)
	return &siblingSum{r}, err
}

func (*siblingSum) begin(_ context.Context, w *work) []int64 { return w.counts }

func (*siblingSum) finished(int, bool) {}

// finish meets twice. After the first time all gradients are complete, and after the second nobody reads another's.
func (s *siblingSum) finish(ctx context.Context, w *work) error {
	r, trained := s.rank, engine.Of(s.rank.config.Graph).TrainedLen
	if err := s.meet(ctx, w, "gradient all-reduce", r.state.gradient.Slice(trained, r.state.gradient.Len())); err != nil {
		return err
	}
	r.crew.begin()
	began := time.Now()
	s.sumPart(r.seat.part(trained))
	squares := special.Squares{Sums: r.state.squares, X: r.state.gradient.Slice(0, trained)}
	squares.From, squares.To = r.seat.chunks()
	device.Launch(r.stream, squares)
	w.computedInExchange += time.Since(began)
	w.computedInExchange += r.crew.end()
	return s.meet(ctx, w, "gradient norm", r.state.squares)
}

// sumPart adds the ranks' elements in their order. The sum gathers in the first rank's gradient until it reaches this one's.
func (s *siblingSum) sumPart(from, to int) {
	gradients := s.rank.seat.siblings.gradients
	total := gradients[0].Slice(from, to)
	for i, gradient := range gradients[1:] {
		term := gradient.Slice(from, to)
		if i+1 == s.rank.seat.index {
			total, term = term, total
		}
		s.add(total, term)
	}
}

// add gives the kernel short rows, which threads can share, and then the rest.
func (s *siblingSum) add(total, x device.Buffer) {
	const cols = 1024
	n := total.Len()
	launch := func(from, rows, cols int) {
		sum := total.Slice(from, n)
		device.Launch(s.rank.stream, kernel.Pointwise{Y: sum, X: x.Slice(from, n), Rows: rows, Cols: cols, Epilogue: kernel.Epilogue{Residual: sum}})
	}
	launch(0, n/cols, cols)
	launch(n-n%cols, 1, n%cols)
}

func (s *siblingSum) meet(ctx context.Context, w *work, name string, summed device.Buffer) error {
	return s.rank.group.AllReduce(ctx, collective.Call{Name: name, Step: w.progress.Step}, s.rank.stream, summed)
}

func (*siblingSum) afterUpdate(context.Context, *work) error { return nil }

func (s *siblingSum) jobWeights(context.Context) (engine.Weights, error) {
	return s.rank.state.weights, nil
}

func (*siblingSum) close() {}
