// Package launch reads a process's place in its job from the variables that launchers set.
package launch

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Env looks up an environment variable; os.Getenv is one.
type Env func(name string) string

// The launchers.
const (
	OpenMPI  = "Open MPI"
	MPICH    = "MPICH"
	Torchrun = "torchrun"
	SLURM    = "SLURM"
	Plain    = "plain variables"
)

// Place is what a launcher says about this process. What launchers call a rank is a process here,
// which may hold several ranks.
type Place struct {
	// Launcher is empty if there is none.
	Launcher string
	// Variables names those that gave Process and Processes, with their values.
	Variables          string
	Process, Processes int
	// LocalProcess is -1, and LocalProcesses 0, where the launcher does not say.
	LocalProcess, LocalProcesses int
	// Host and Port are where process 0 listens. If empty or 0, it chooses and publishes them.
	Host string
	Port int
	// Job tells this job from others that use the same address and secret.
	Job string
}

// Detect returns this process's place. Of nested launchers, the innermost counts.
func Detect(env Env) (Place, error) {
	r := &reader{env: env}
	var place Place
	switch {
	case env("TORCHELASTIC_RUN_ID") != "":
		place = r.torchrun()
	case env("OMPI_COMM_WORLD_SIZE") != "":
		place = r.numbers(OpenMPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE")
		place.Job = cmp.Or(env("PMIX_NAMESPACE"), env("OMPI_MCA_ess_base_jobid"))
	// srun --mpi=pmi2 sets PMI_SIZE too, but not MPICH's count of local processes.
	case env("PMI_SIZE") != "" && (env("MPI_LOCALNRANKS") != "" || !underSrun(env)):
		place = r.numbers(MPICH, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS")
	case env("RANK") != "" && env("WORLD_SIZE") != "":
		place = r.plain(Plain)
	case underSrun(env):
		place = r.slurm()
	case env("WORLD_SIZE") != "" && env("WORLD_SIZE") != "1", env("RANK") != "" && env("MASTER_ADDR") != "":
		place = r.plain(Plain)
	default:
		return Place{Processes: 1, LocalProcesses: 1}, nil
	}
	place.Host = cmp.Or(env("GOPIPE_ADDR"), place.Host)
	place.Port = cmp.Or(r.port("GOPIPE_PORT"), place.Port)
	if place.Host == "" && place.Processes > 1 && !place.StartedByMPI() {
		r.failf("%s gives no address for rank 0: set MASTER_ADDR to its host", place.Launcher)
	}
	return place, r.err
}

// StartedByMPI reports whether the launcher is an MPI's own.
func (p Place) StartedByMPI() bool { return p.Launcher == OpenMPI || p.Launcher == MPICH }

// OneHost reports whether all processes are known to share a host.
func (p Place) OneHost() bool { return p.LocalProcesses == p.Processes }

// reader keeps the first error, so that variables can be read in a row.
type reader struct {
	env Env
	err error
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// mostProcesses bounds what a mistyped size can make rank 0 allocate.
const mostProcesses = 1 << 20

func (r *reader) integer(name string, least, most, absent int) int {
	text := r.env(name)
	if text == "" {
		return absent
	}
	value, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || value < least || value > most {
		r.failf("%s is %q: set it to a whole number from %d to %d", name, text, least, most)
		return absent
	}
	return value
}

func (r *reader) port(name string) int { return r.integer(name, 1, 65535, 0) }

func (r *reader) numbers(launcher, rank, size, localRank, localSize string) Place {
	for _, pair := range [][2]string{{rank, size}, {size, rank}} {
		if r.env(pair[0]) == "" {
			r.failf("%s is not set, though %s is %q: set both, or neither to run alone", pair[0], pair[1], r.env(pair[1]))
		}
	}
	place := Place{Launcher: launcher, Variables: fmt.Sprintf("%s=%s %s=%s", rank, r.env(rank), size, r.env(size))}
	place.Processes = r.integer(size, 1, mostProcesses, 1)
	place.Process = r.integer(rank, 0, place.Processes-1, 0)
	place.LocalProcesses = r.integer(localSize, 1, place.Processes, 0)
	place.LocalProcess = r.integer(localRank, 0, cmp.Or(place.LocalProcesses, place.Processes)-1, -1)
	return place
}

func (r *reader) plain(launcher string) Place {
	place := r.numbers(launcher, "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
	place.Host, place.Port = r.env("MASTER_ADDR"), r.port("MASTER_PORT")
	place.Job = strconv.Itoa(place.Port)
	return place
}

func (r *reader) torchrun() Place {
	place := r.plain(Torchrun)
	if strings.EqualFold(r.env("TORCHELASTIC_USE_AGENT_STORE"), "true") {
		place.Port = 0 // torchrun's own store holds MASTER_PORT
	}
	// A host that joins a named, elastic run late has a restart count of its own.
	if run := r.env("TORCHELASTIC_RUN_ID"); run != "none" {
		place.Job += "/" + run
	} else {
		place.Job += "/" + r.env("TORCHELASTIC_RESTART_COUNT")
	}
	return place
}
