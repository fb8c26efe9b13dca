package engine

import "slices"

// program is the calls that compute some targets, fused where that is possible.
type program struct {
	calls []Call
	// lastRead lists, for each call, the values that no later call reads and that are no target.
	lastRead [][]*Value
	// finished gives, for each call, how much of the flat gradient is final after its backward pass.
	finished []int
	// redo gives, by a value's index, the call that can compute it again for the backward pass, or nil.
	redo []*Call
	// reread tells, by a value's index, whether the backward pass needs its rows.
	reread []bool
}

// compile returns the program for targets. Values for which given is true are taken as computed.
func (g *Graph) compile(targets []*Value, given func(*Value) bool) *program {
	readers := make([]int, len(g.Values))
	for _, v := range targets {
		// No single call counts twice, so a target is never fused away.
		readers[v.Index] += 2
	}
	var calls []Call
	for _, c := range slices.Backward(g.Calls) {
		if readers[c.Output.Index] == 0 || given != nil && given(c.Output) {
			continue
		}
		calls = append(calls, c)
		for _, v := range c.Inputs {
			readers[v.Index]++
		}
	}
	slices.Reverse(calls)
	p := &program{calls: fuse(calls, readers)}
	p.findLastReads(targets)
	p.findFinishedGradients(g)
	p.findRedone(g)
	p.findReread(g)
	return p
}

// fuse lets each call take over the producer of a value that it alone reads.
func fuse(calls []Call, readers []int) []Call {
	var fused []Call
	for _, c := range calls {
		for i, in := range c.Inputs {
			at := producerOf(fused, in)
			if at < 0 || readers[in.Index] != 1 {
				continue
			}
			if both := c.Layer.Fuse(fused[at].Layer, in); both != nil {
				c.Layer, c.FirstParam = both, min(c.FirstParam, fused[at].FirstParam)
				c.Inputs = slices.Concat(fused[at].Inputs, c.Inputs[:i], c.Inputs[i+1:])
				c.Params = slices.Concat(fused[at].Params, c.Params)
				fused = slices.Delete(fused, at, at+1)
				break
			}
		}
		fused = append(fused, c)
	}
	return fused
}

func producerOf(calls []Call, v *Value) int {
	return slices.IndexFunc(calls, func(c Call) bool { return c.Output == v })
}

func (p *program) findLastReads(targets []*Value) {
	p.lastRead = make([][]*Value, len(p.calls))
	seen := slices.Clone(targets)
	for i, c := range slices.Backward(p.calls) {
		for _, v := range c.Inputs {
			if !slices.Contains(seen, v) && producerOf(p.calls, v) >= 0 {
				seen = append(seen, v)
				p.lastRead[i] = append(p.lastRead[i], v)
			}
		}
	}
}

func (p *program) findFinishedGradients(g *Graph) {
	p.finished = make([]int, len(p.calls))
	firstOpen := g.TrainedLen
	for i, c := range p.calls {
		p.finished[i] = firstOpen
		firstOpen = min(firstOpen, c.FirstParam)
	}
}
