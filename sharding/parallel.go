package sharding

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// inParallel runs tasks 0 to n-1 on all cores, each core with scratch memory of its own.
// Tasks never depend on one another, so the number of cores cannot change a plan.
func inParallel[Scratch any](n int, task func(scratch *Scratch, i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			scratch := new(Scratch)
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				task(scratch, i)
			}
		})
	}
	workers.Wait()
}

// inBlocks is inParallel over runs of the numbers 0 to n-1.
func inBlocks[Scratch any](n int, task func(scratch *Scratch, start, end int)) {
	const block = 1 << 14
	inParallel((n+block-1)/block, func(scratch *Scratch, i int) { task(scratch, i*block, min((i+1)*block, n)) })
}
