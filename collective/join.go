package collective

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/gopipe/gopipe/collective/internal/launch"
	"github.com/gopipe/gopipe/collective/internal/wire"
)

// leastJoinTime allows for processes that start far apart, however short the timeout between steps.
const leastJoinTime = time.Minute

// Options says how this process joins its job.
type Options struct {
	// Ranks is the number of ranks in this process; 0 means 1.
	Ranks int
	// Timeout is how long a rank may keep the others waiting; 0 means DefaultTimeout.
	// Joining may take as long, and at least a minute.
	Timeout time.Duration
	// Dir is a folder that all processes share, such as the output folder. Without MPI, rank 0
	// leaves there what the environment does not give: the job's secret and its port.
	Dir string
	// Log receives warnings; nil discards them.
	Log *slog.Logger
	// Getenv reads the launcher's variables; nil means os.Getenv. A program with a scheduler of its
	// own answers for RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT.
	Getenv func(name string) string
}

// Launched reports whether a launcher's variables are present.
func Launched() bool {
	place, err := launch.Detect(os.Getenv)
	return err != nil || place.Launcher != ""
}

// Join connects this process to the others that its launcher started, and returns once all have
// come. Without a launcher, this process is the whole job. ctx bounds only the joining.
func Join(ctx context.Context, options Options) (*Job, error) {
	env := options.Getenv
	if env == nil {
		env = os.Getenv
	}
	if options.Ranks < 0 {
		return nil, fmt.Errorf("a process cannot hold %d ranks: give 1 or more", options.Ranks)
	}
	place, err := launch.Detect(env)
	if err != nil {
		return nil, err
	}
	if place.Processes == 1 {
		job := Local(options.Ranks, options.Timeout)
		if place.Launcher != "" {
			job.description += ", " + origin(place)
		}
		return job, nil
	}
	job := newJob(options.Timeout)
	limit := max(job.timeout, leastJoinTime)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("waited %v", limit))
	defer cancel()
	host, _ := os.Hostname() // only for messages and for counting neighbours
	meet := rendezvous{place: place, dir: options.Dir, secret: env("GOPIPE_SECRET"), config: wire.Config{
		Hello: wire.Hello{
			Version: version(), Process: place.Process, Processes: place.Processes, Ranks: max(options.Ranks, 1), Host: host, PID: os.Getpid(),
		},
		Job: place.Job, Timeout: job.timeout, Failed: job.failed, Fail: job.fail, Log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
	}}
	if meet.world, err = startMPI(ctx, place, env("GOPIPE_MPI"), meet.config.Log); err != nil {
		return nil, err
	}
	if job.link, err = meet.connect(ctx); err != nil {
		meet.unpublish()
		return nil, err
	}
	job.world, job.unpublish = meet.world, meet.unpublish
	job.adopt(place)
	return job, nil
}

// adopt starts the members of a job whose link is up.
func (j *Job) adopt(place launch.Place) {
	welcome, layout := j.link.Welcome, j.link.Layout
	j.size, j.timeout = layout.Ranks(), welcome.Timeout
	transport := "collectives in host memory go over TCP through rank 0 (MPI is faster)"
	if j.world != nil {
		j.world.Layout, j.sharedMemoryMPI = layout, place.OneHost()
		transport = fmt.Sprintf("collectives in host memory go through %s (%s)", j.world.Version, j.world.Path)
	}
	j.description = fmt.Sprintf("%d ranks in %d processes, %s; %s", j.size, place.Processes, origin(place), transport)

	// The launcher knows best who shares a host; host names fill in what it does not say.
	ranks, first, local := welcome.Ranks[place.Process], welcome.RanksBefore, welcome.HostRanks
	uniform := local == ranks*welcome.HostProcesses
	processes := cmp.Or(place.LocalProcesses, max(welcome.HostProcesses, place.LocalProcess+1))
	if place.LocalProcess >= 0 && (uniform || processes != welcome.HostProcesses) {
		first, local = place.LocalProcess*ranks, processes*ranks
	}
	j.start(layout[place.Process], ranks, first, local)
}

func origin(place launch.Place) string {
	return fmt.Sprintf("from %s (%s)", place.Launcher, place.Variables)
}

func version() string {
	build := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		build = info.Main.Version
	}
	return fmt.Sprintf("%s (protocol %d)", build, wire.Protocol)
}
