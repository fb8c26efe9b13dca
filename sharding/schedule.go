package sharding

// Schedule is one rank's part of a Plan. It is safe for concurrent use.
type Schedule struct {
	job  Job
	rank int
	// shared is true where list holds the whole job's batches, not only this rank's.
	shared bool
	list   batchList
}

// Batch is one planned batch. Its slices belong to the plan and must not be changed.
type Batch struct {
	// Slot is the batch's index among all ranks' batches of its step.
	Slot    int
	Entries []uint32
	// Occurrences tells apart the uses of one entry in an epoch. It is nil where none can be used twice.
	Occurrences []uint32
}

type batchList struct {
	entries, occurrences []uint32
	batches              []span
}

// numberOccurrences numbers each entry's uses: rank, rank+ranks, and so on.
func (l *batchList) numberOccurrences(indexLen, rank, ranks int) {
	uses := make([]uint32, indexLen)
	l.occurrences = make([]uint32, len(l.entries))
	for i, entry := range l.entries {
		l.occurrences[i] = uses[entry]*uint32(ranks) + uint32(rank)
		uses[entry]++
	}
}

// Steps returns the steps in which the rank takes part. Under Batches these are all the job's,
// even if it has no batch in some.
func (s *Schedule) Steps() int {
	perStep := s.job.BatchesPerStep
	if !s.shared {
		perStep /= s.job.Ranks
	}
	return (len(s.list.batches) + perStep - 1) / perStep
}

// AppendStep appends the rank's batches in a step, counted from 1, to dst.
func (s *Schedule) AppendStep(dst []Batch, step int) []Batch {
	for slot := s.rank; slot < s.job.BatchesPerStep; slot += s.job.Ranks {
		i := (step-1)*s.job.BatchesPerStep + slot
		if !s.shared {
			i /= s.job.Ranks
		}
		if step < 1 || i >= len(s.list.batches) {
			break
		}
		at := s.list.batches[i]
		batch := Batch{Slot: slot, Entries: s.list.entries[at.start:at.end:at.end]}
		if s.list.occurrences != nil {
			batch.Occurrences = s.list.occurrences[at.start:at.end:at.end]
		}
		dst = append(dst, batch)
	}
	return dst
}
