package round

import "slices"

// Layout says which ranks each process holds: process p has ranks Layout[p] up to Layout[p+1].
type Layout []int

// NewLayout numbers the ranks of processes that hold counts[p] each.
func NewLayout(counts []int) Layout {
	layout := make(Layout, len(counts)+1)
	for p, count := range counts {
		layout[p+1] = layout[p] + count
	}
	return layout
}

// Processes returns the number of processes.
func (l Layout) Processes() int { return len(l) - 1 }

// Ranks returns the number of ranks in the job.
func (l Layout) Ranks() int { return l[len(l)-1] }

// ProcessOf returns the process that holds a rank.
func (l Layout) ProcessOf(rank int) int {
	next, _ := slices.BinarySearch(l, rank+1)
	return next - 1
}

// RanksOf lists the ranks of a process.
func (l Layout) RanksOf(process int) []int {
	var ranks []int
	for rank := l[process]; rank < l[process+1]; rank++ {
		ranks = append(ranks, rank)
	}
	return ranks
}

// Part returns a process's part of gathered data, to which each rank brings size bytes.
func (l Layout) Part(data []byte, size, process int) []byte {
	return data[l[process]*size : l[process+1]*size]
}
