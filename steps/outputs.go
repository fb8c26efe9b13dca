package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/device"
)

// outputs is what an evaluation has found, on one rank or on all.
type outputs struct {
	// counts has the rows of each loss, and losses each batch's sums.
	counts []int64
	losses [][]float32
	// ids has each example's place in the source. The rest is empty unless the evaluation decodes.
	ids                             []int64
	tags                            [][]byte
	sources, hypotheses, references [][]int32
}

// merge returns all ranks' outputs, the examples in source order.
func (o *outputs) merge(ctx context.Context, r *Rank) (*outputs, error) {
	m := merger{ctx: ctx, rank: r}
	all := &outputs{
		counts:     slices.Clone(o.counts),
		losses:     mergeRows(&m, o.losses),
		ids:        mergeArray(&m, collective.Array[int64]{Shape: []int{len(o.ids)}, Values: o.ids}).Values,
		tags:       mergeRows(&m, o.tags),
		sources:    mergeRows(&m, o.sources),
		hypotheses: mergeRows(&m, o.hypotheses),
		references: mergeRows(&m, o.references),
	}
	if m.err != nil {
		return nil, m.err
	}
	order := make([]int, len(all.tags))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(all.ids[a], all.ids[b]) })
	all.tags, all.sources = pick(all.tags, order), pick(all.sources, order)
	all.hypotheses, all.references = pick(all.hypotheses, order), pick(all.references, order)
	return all, r.control.Sum(ctx, r.call("counting an evaluation's targets"), all.counts)
}

func pick[T any](rows []T, order []int) []T {
	picked := make([]T, len(order))
	for i, from := range order {
		picked[i] = rows[from]
	}
	return picked
}

// meanLosses adds the batches' sums in order of size, which no split among ranks changes.
func (o *outputs) meanLosses() []float64 {
	means := make([]float64, len(o.counts))
	for i, count := range o.counts {
		var sums []float32
		for _, batch := range o.losses {
			sums = append(sums, batch[i])
		}
		slices.Sort(sums)
		for _, sum := range sums {
			means[i] += float64(sum)
		}
		means[i] /= float64(max(count, 1))
	}
	return means
}

// merger runs several padded all-gathers and keeps the first error.
type merger struct {
	ctx  context.Context
	rank *Rank
	err  error
}

func mergeArray[T device.Element](m *merger, own collective.Array[T]) (all collective.Array[T]) {
	if r := m.rank; m.err == nil {
		all, m.err = collective.Merge(m.ctx, r.group, r.device, r.stream, r.call("merging an evaluation's outputs"), own, 0)
	}
	return all
}

// mergeRows joins all ranks' rows. Their lengths travel with them, so that no value is taken for padding.
func mergeRows[T device.Element](m *merger, rows [][]T) [][]T {
	lengths, width := make([]int32, len(rows)), 0
	for i, row := range rows {
		lengths[i], width = int32(len(row)), max(width, len(row))
	}
	padded := make([]T, len(rows)*width)
	for i, row := range rows {
		copy(padded[i*width:], row)
	}
	allLengths := mergeArray(m, collective.Array[int32]{Shape: []int{len(rows)}, Values: lengths})
	all := mergeArray(m, collective.Array[T]{Shape: []int{len(rows), width}, Values: padded})
	if m.err != nil {
		return nil
	}
	merged := make([][]T, len(allLengths.Values))
	for i, n := range allLengths.Values {
		merged[i] = all.Values[i*all.Shape[1]:][:n]
	}
	return merged
}
