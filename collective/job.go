package collective

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gopipe/gopipe/collective/internal/mpi"
	"github.com/gopipe/gopipe/collective/internal/round"
	"github.com/gopipe/gopipe/collective/internal/watch"
	"github.com/gopipe/gopipe/collective/internal/wire"
)

// DefaultTimeout is how long a rank may keep the others waiting, unless another time is given.
const DefaultTimeout = 10 * time.Minute

var errClosed = errors.New("the job is closed")

// Job is this process's part in a job of one or more ranks.
type Job struct {
	size        int
	timeout     time.Duration
	description string
	members     []*Member
	// link is nil in a job of one process, and world wherever MPI is not used.
	link  *wire.Link
	world *mpi.World
	// sharedMemoryMPI is set if MPI has no network to cross.
	sharedMemoryMPI bool
	// unpublish removes the ticket from the shared folder.
	unpublish func()

	// failed ends when the job fails, and running also when it is closed.
	failed, running context.Context
	fail, stop      context.CancelCauseFunc
	watchdog        sync.WaitGroup
	close           func() error

	mu       sync.Mutex
	meetings map[string]*round.Meeting
}

// Local returns a job of ranks in this process alone, whatever the environment says.
// A timeout of 0 means DefaultTimeout.
func Local(ranks int, timeout time.Duration) *Job {
	job := newJob(timeout)
	job.size = max(ranks, 1)
	job.description = count(job.size, "rank", "ranks") + " in this process"
	job.start(0, job.size, 0, job.size)
	return job
}

func newJob(timeout time.Duration) *Job {
	if timeout <= 0 {
		timeout = DefaultTimeout
	}
	job := &Job{timeout: timeout, meetings: map[string]*round.Meeting{}, unpublish: func() {}}
	job.failed, job.fail = context.WithCancelCause(context.Background())
	job.running, job.stop = context.WithCancelCause(job.failed)
	job.close = sync.OnceValue(job.shutDown)
	return job
}

func (j *Job) start(firstRank, ranks, firstLocalRank, localRanks int) {
	for i := range ranks {
		own := &control{job: j, rank: firstRank + i}
		own.tracked = own.state.Lane(deviceLane)
		j.members = append(j.members, &Member{
			Rank: own.rank, LocalRank: firstLocalRank + i, LocalRanks: localRanks, Control: own, control: own,
		})
	}
	if j.size > 1 {
		j.watchdog.Go(j.watch)
	}
}

// Size returns the number of ranks in all processes.
func (j *Job) Size() int { return j.size }

// Describe says in one line how many ranks there are, who launched them and what connects them.
func (j *Job) Describe() string { return j.description }

// Members returns this process's ranks, in order. Each needs a goroutine of its own.
func (j *Job) Members() []*Member { return j.members }

// Close ends this process's part. Unless the job has failed, it first waits until every process
// has called Close, so that none exits while another still works; it reports a failure during that wait.
func (j *Job) Close() error { return j.close() }

func (j *Job) shutDown() (err error) {
	orderly := j.link != nil && j.failed.Err() == nil
	if orderly {
		for _, member := range j.members {
			member.control.state.Close()
		}
		err = j.link.Leave()
	}
	j.stop(errClosed)
	j.watchdog.Wait()
	j.unpublish()
	if j.link != nil {
		j.link.Close()
	}
	// After a failure, MPI_Finalize would wait for ranks that never come.
	if orderly && err == nil && j.world != nil {
		ctx, cancel := context.WithTimeout(context.Background(), max(j.timeout, leastJoinTime))
		defer cancel()
		err = j.world.Finish(ctx)
	}
	return err
}

// watch sends heartbeats and applies the deadline. Process 0 judges all ranks; the others judge
// only whether it is still there.
func (j *Job) watch() {
	judge := watch.NewJudge(j.timeout)
	verdict := judge.Tick
	if j.link != nil && !j.link.IsHub() {
		verdict = judge.Silence
	}
	ticker := time.NewTicker(watch.Interval(j.timeout))
	defer ticker.Stop()
	reports, ranks := make([]watch.Report, len(j.members)), make([]watch.Sighting, len(j.members))
	for {
		select {
		case <-j.running.Done():
			return
		case <-ticker.C:
		}
		ranks = ranks[:len(j.members)]
		for i, member := range j.members {
			reports[i] = member.control.state.Tick()
			ranks[i] = watch.Sighting{Rank: member.Rank, Report: reports[i]}
		}
		if j.link != nil {
			ranks = append(ranks, j.link.Beat(reports)...)
		}
		if err := verdict(ranks); err != nil {
			j.fail(err)
		}
	}
}

func (j *Job) meeting(lane string) *round.Meeting {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.meetings[lane] == nil {
		var remote round.Exchange
		if j.world != nil && lane == groupLane {
			remote = j.world
		} else if j.link != nil {
			remote = j.link.Exchange(lane)
		}
		j.meetings[lane] = round.NewMeeting(j.running, j.fail, j.members[0].Rank, len(j.members), remote)
		// Control rounds run beside the computing, and polling would only take its cores.
		if lane == groupLane {
			j.meetings[lane].Poll()
		}
	}
	return j.meetings[lane]
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
