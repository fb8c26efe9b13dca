package cpu

import (
	"cmp"
	"slices"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

func init() {
	builtIn("lstm", checkLSTM, lstm, device.Float32)
	builtIn("lstm_grad", checkLSTMGrad, lstmGrad, device.Float32)
}

// within requires a layout whose sequences lie inside its rows.
func (c checker) within(name string, l kernel.Layout) checker {
	if c.err != nil {
		return c
	}
	c, rows := c.extent(name, l)
	if rows > l.Rows {
		return c.failf("the sequences of %s reach %d rows, but it has %d", name, rows, l.Rows)
	}
	return c
}

func checkLSTM(c checker, k special.LSTM) checker {
	switch {
	case k.Directions != 1 && k.Directions != 2:
		return c.failf("Directions is %d: it must be 1 or 2", k.Directions)
	case k.Directions == 2 && !k.State.IsNone():
		return c.failf("a State needs a single direction")
	}
	for d := range k.Directions {
		c = c.floats("W", k.W[d], 4*k.Dim, k.Dim).floats("Bias", k.Bias[d], 4, k.Dim)
	}
	rows := k.Directions * k.Layout.Rows
	return c.within("Layout", k.Layout).floats("Y", k.Y, rows, k.Dim).floats("Gates", k.Gates, rows, 4*k.Dim).
		floats("Cells", k.Cells, rows, k.Dim).optional("State", k.State, k.Layout.Sequences, 2*k.Dim)
}

func checkLSTMGrad(c checker, k special.LSTMGrad) checker {
	if !k.Forward.State.IsNone() {
		return c.failf("a Forward with a State has no gradient")
	}
	rows := k.Forward.Directions * k.Forward.Layout.Rows
	return checkLSTM(c, k.Forward).floats("Previous", k.Previous, rows, k.Forward.Dim).floats("DY", k.DY, rows, k.Forward.Dim)
}

func lstm(s *stream, k special.LSTM) { recur(s, recurrence{LSTM: k}) }

func lstmGrad(s *stream, k special.LSTMGrad) {
	recur(s, recurrence{LSTM: k.Forward, backward: true, previous: floats(k.Previous), dy: floats(k.DY)})
}

// recurrence is one pass of an LSTM, cut into sweeps that never wait for each other.
type recurrence struct {
	special.LSTM
	backward     bool
	previous, dy []float32

	*recurrenceMemory
	groups int
}

// recurrenceMemory is what the sweeps of one call share.
type recurrenceMemory struct {
	weights [2]packed
	// order lists the sequences that have rows, the longest first. They are dealt out to groups in turn.
	order []int32
}

func recur(s *stream, r recurrence) {
	if r.Dim == 0 || r.Layout.Rows == 0 {
		return
	}
	r.recurrenceMemory = kept[recurrenceMemory](s)
	r.order = longestFirst(r.order[:0], ints(r.Layout.Lengths)[:r.Layout.Sequences])
	split(s, r, r.Directions, 4*r.Dim*r.Dim, func(w *worker, r *recurrence, from, to int) {
		for d := from; d < to; d++ {
			if weights := (operand{data: floats(r.W[d]), stride: r.Dim, transposed: !r.backward}); r.backward {
				r.weights[d].fill(w, weights, 4*r.Dim, r.Dim)
			} else {
				r.weights[d].fill(w, weights, r.Dim, 4*r.Dim)
			}
		}
	})
	cost := r.Layout.Rows * 4 * r.Dim * ceilDiv(r.Dim, productsPerElement)
	r.groups = min(ceilDiv(s.partsFor(r.Directions*cost), r.Directions), len(r.order))
	split(s, r, r.Directions*r.groups, ceilDiv(cost, max(r.groups, 1)), func(w *worker, r *recurrence, from, to int) {
		for i := from; i < to; i++ {
			if part := (sweep{recurrence: r, direction: i / r.groups, group: i % r.groups}); r.backward {
				part.runBackward(w)
			} else {
				part.runForward(w)
			}
		}
	})
}

func longestFirst(order, lengths []int32) []int32 {
	for i, length := range lengths {
		if length > 0 {
			order = append(order, int32(i))
		}
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(lengths[b], lengths[a]) })
	return order
}

// sweep takes one group of sequences through one direction, all by a step at a time. Its members
// come longest first, so those that reach a step are the first rows of its matrices.
type sweep struct {
	*recurrence
	direction, group int
}

func (s sweep) members() int { return ceilDiv(len(s.order)-s.group, s.groups) }

func (s sweep) sequence(member int) int { return int(s.order[s.group+member*s.groups]) }

func (s sweep) length(member int) int { return int(ints(s.Layout.Lengths)[s.sequence(member)]) }

// rowAt returns the row that a member visits at a step.
func (s sweep) rowAt(member, step int) int {
	start, length := span(&s.Layout, s.sequence(member))
	if s.direction == 0 {
		return start + step
	}
	return start + length - 1 - step
}

// own returns row i of this direction in a matrix (Directions, Rows, cols).
func (s sweep) own(matrix []float32, i, cols int) []float32 {
	return row(matrix, s.direction*s.Layout.Rows+i, cols)
}

// side returns this direction's half of row i in a matrix like Y.
func (s sweep) side(matrix []float32, i int) []float32 {
	return row(matrix, i*s.Directions+s.direction, s.Dim)
}

// threeParts cuts the worker's own scratch into slices of these lengths.
func (w *worker) threeParts(first, second, third int) (_, _, _ []float32) {
	all := w.c.take(first + second + third)
	return all[:first], all[first:][:second], all[first+second:]
}

func (s sweep) runForward(w *worker) {
	active, dim, state := s.members(), s.Dim, floats(s.State)
	hidden, products, zeros := w.threeParts(active*dim, active*4*dim, dim)
	y, gates, cells, bias := floats(s.Y), floats(s.Gates), floats(s.Cells), floats(s.Bias[s.direction])
	clear(zeros)
	for m := 0; m < active && state != nil; m++ {
		copy(row(hidden, m, dim), row(state, 2*s.sequence(m), dim))
	}
	for step := range s.length(0) {
		for s.length(active-1) <= step {
			active--
		}
		if step == 0 && state == nil {
			clear(products)
		} else {
			s.weights[s.direction].multiply(w, products, hidden, active)
		}
		for m := range active {
			previousC := zeros
			if step > 0 {
				previousC = s.own(cells, s.rowAt(m, step-1), dim)
			} else if state != nil {
				previousC = row(state, 2*s.sequence(m)+1, dim)
			}
			i, h := s.rowAt(m, step), row(hidden, m, dim)
			w.LSTMCell(h, s.own(cells, i, dim), s.own(gates, i, 4*dim), row(products, m, 4*dim), bias, previousC)
			copy(s.side(y, i), h)
		}
	}
	for m := 0; m < s.members() && state != nil; m++ {
		copy(row(state, 2*s.sequence(m), dim), row(hidden, m, dim))
		copy(row(state, 2*s.sequence(m)+1, dim), s.own(cells, s.rowAt(m, s.length(m)-1), dim))
	}
}

func (s sweep) runBackward(w *worker) {
	members, dim := s.members(), s.Dim
	dHidden, dGates, dCells := w.threeParts(members*dim, members*4*dim, members*dim)
	y, gates, cells := floats(s.Y), floats(s.Gates), floats(s.Cells)
	clear(dHidden)
	clear(dCells)
	for step, active := s.length(0)-1, 0; step >= 0; step-- {
		for active < members && s.length(active) > step {
			active++
		}
		for m := range active {
			i, dh := s.rowAt(m, step), row(dHidden, m, dim)
			previousH := s.own(s.previous, i, dim)
			previousC := previousH
			if step == 0 {
				clear(previousH)
			} else {
				before := s.rowAt(m, step-1)
				copy(previousH, s.side(y, before))
				previousC = s.own(cells, before, dim)
			}
			w.Add(dh, dh, s.side(s.dy, i))
			w.LSTMCellGrad(row(dCells, m, dim), s.own(gates, i, 4*dim), dh, s.own(cells, i, dim), previousC)
			copy(row(dGates, m, 4*dim), s.own(gates, i, 4*dim))
		}
		if step > 0 {
			s.weights[s.direction].multiply(w, dHidden, dGates, active)
		}
	}
}
