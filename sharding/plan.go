package sharding

import (
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/internal/keyed"
)

// rankSeedStep is RETURNN's distance between the seeds of neighbouring ranks.
const rankSeedStep = 16127

// Plan is one epoch of a job. It is safe for concurrent use.
type Plan struct {
	index  *Index
	config Config
	order  orderSpec
	job    Job
	epoch  int

	// common is the order that Strided and Contiguous split, and shared the batches of Batches.
	common []uint32
	shared batchList
	unused int
}

// NewPlan plans an epoch, counted from 1. It keeps index, which must not change.
func NewPlan(index *Index, config Config, job Job, epoch int) (*Plan, error) {
	if err := config.Check(index); err != nil {
		return nil, err
	}
	job, err := job.Complete(config.Mode())
	if err != nil {
		return nil, err
	}
	if epoch < 1 {
		return nil, fmt.Errorf("there is no epoch %d: epochs count from 1", epoch)
	}
	config.PartitionEpoch, config.RepeatEpoch = max(config.PartitionEpoch, 1), max(config.RepeatEpoch, 1)
	p := &Plan{index: index, config: config, job: job, epoch: epoch}
	if p.order, err = parseOrder(config.Order); err != nil {
		return nil, err
	}
	if config.Mode() != SeedOffset {
		p.common, p.unused = p.ordered(job.Seed)
	}
	if config.Mode() == Strided {
		// Filtering after the split would undo what DropLast is for.
		p.common = index.withoutExcluded(p.part(p.common, 0, 1))
		if tail := len(p.common) % job.Ranks; config.DropLast {
			p.common, p.unused = p.common[:len(p.common)-tail], p.unused+tail
		}
	}
	if config.Mode() == Batches {
		p.shared, err = p.batched(p.part(p.common, 0, 1), 0)
		p.common = nil
	}
	return p, err
}

// Job returns the job, with its defaults filled in.
func (p *Plan) Job() Job { return p.job }

// Unused counts the entries that DropLast or the order default_every_n cut from the common order's tail.
func (p *Plan) Unused() int { return p.unused }

// Rank returns one rank's part of the plan. Under Batches that costs nothing; in the other modes
// it cuts the rank's batches.
func (p *Plan) Rank(rank int) (*Schedule, error) {
	if rank < 0 || rank >= p.job.Ranks {
		return nil, fmt.Errorf("there is no rank %d in a job of %d: ranks count from 0", rank, p.job.Ranks)
	}
	schedule := &Schedule{job: p.job, rank: rank, shared: p.config.Mode() == Batches, list: p.shared}
	var entries []uint32
	switch p.config.Mode() {
	case Strided:
		entries = stride(p.common, rank, p.job.Ranks)
	case Contiguous:
		entries = slices.Clone(p.part(p.common, rank, p.job.Ranks))
	case SeedOffset:
		order, _ := p.ordered(p.job.Seed + rankSeedStep*uint64(rank))
		entries = p.part(order, 0, 1)
	default:
		return schedule, nil
	}
	if p.config.RankShuffle {
		newLegacyRandom(p.job.Seed + rankSeedStep*uint64(rank) + uint64(p.pass()/p.order.nth+1)).shuffle(entries)
	}
	var err error
	schedule.list, err = p.batched(entries, rank)
	return schedule, err
}

// Steps returns the job's steps: those of the rank with the most or, under SeedOffset, the fewest.
// In modes other than Batches it plans every rank; a running job agrees on the end instead.
func (p *Plan) Steps() (int, error) {
	steps := 0
	for rank := range p.job.Ranks {
		schedule, err := p.Rank(rank)
		if err != nil {
			return 0, err
		}
		if n := schedule.Steps(); rank == 0 || (n < steps) == (p.config.Mode() == SeedOffset) {
			steps = n
		}
	}
	return steps, nil
}

// pass counts the whole passes over the data before this epoch.
func (p *Plan) pass() int { return (p.epoch - 1) / p.config.PartitionEpoch }

// ordered returns a pass over the data, and the number of drawn entries that the order has no place for.
func (p *Plan) ordered(seed uint64) (order []uint32, unused int) {
	key := keyed.Key(seed).Named("order").With(uint64(p.pass()))
	entries := p.index.draw(key)
	drawn := len(entries)
	if p.order.name == "bucket" {
		entries = shuffled(entries, key.Named("shuffle"))
	} else {
		lengths, _ := p.index.sortLengths(p.config.SortBy) // checked by NewPlan
		entries = returnnOrder(p.order, entries, lengths, newLegacyRandom(seed+uint64(p.pass()/p.order.nth+1)))
	}
	return p.index.firstOfEachGroup(entries), drawn - len(entries)
}

// part returns this epoch's slice of order for one shard. The first parts are the longer ones.
func (p *Plan) part(order []uint32, shard, shards int) []uint32 {
	parts := p.config.PartitionEpoch * shards
	i := (p.epoch-1)%p.config.PartitionEpoch*shards + shard
	start := func(i int) int { return i*(len(order)/parts) + min(i, len(order)%parts) }
	return order[start(i):start(i+1)]
}

func stride(order []uint32, rank, ranks int) []uint32 {
	entries := make([]uint32, 0, len(order)/ranks+1)
	for i := rank; i < len(order); i += ranks {
		entries = append(entries, order[i])
	}
	return entries
}

// batched cuts a rank's entries, or the whole job's, into batches. It reuses their memory.
func (p *Plan) batched(entries []uint32, rank int) (batchList, error) {
	entries = p.index.withoutExcluded(entries)
	if repeats := p.config.RepeatEpoch; repeats > 1 {
		if len(entries) > MaxEntries/repeats {
			return batchList{}, fmt.Errorf("%d repeats of %d entries are above the limit of %d an epoch: lower repeat_epoch", repeats, len(entries), MaxEntries)
		}
		entries = slices.Repeat(entries, repeats)
	}
	list := batchList{entries: entries}
	cut := newCutter(p.index, p.config.Batch)
	if len(entries) > p.index.Len/2 {
		cut.merge()
	}
	if p.order.name == "bucket" {
		key := keyed.Key(p.job.Seed).Named("batches").With(uint64(p.epoch)).With(uint64(rank))
		list.batches = newBucketer(p.index, cut, p.config.SortBy).batches(entries, key)
	} else {
		list.batches = cut.inOrder(entries)
	}
	if p.config.RepeatEpoch > 1 || p.index.Parts != nil || p.order.name == "random_sample" || p.config.Mode() == SeedOffset {
		ranks := p.job.Ranks
		if p.config.Mode() == Batches {
			ranks = 1
		}
		list.numberOccurrences(p.index.Len, rank, ranks)
	}
	return list, nil
}
