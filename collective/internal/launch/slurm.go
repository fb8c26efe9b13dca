package launch

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// underSrun tells a task of srun from a batch script or salloc's shell, which get the same rank
// and size variables but are one process.
func underSrun(env Env) bool {
	const firstSpecialStep = 0xfffffff0
	if env("SLURM_PROCID") == "" {
		return false
	}
	step, err := strconv.ParseUint(stepID(env), 10, 32)
	if err != nil {
		return stepID(env) == "" && env("ENVIRONMENT") != "BATCH" && env("SLURM_NTASKS") != ""
	}
	return step < firstSpecialStep
}

func stepID(env Env) string { return cmp.Or(env("SLURM_STEP_ID"), env("SLURM_STEPID")) }

func (r *reader) slurm() Place {
	place := r.numbers(SLURM, "SLURM_PROCID", r.firstSet("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"), "SLURM_LOCALID", "")
	job := r.integer(r.firstSet("SLURM_JOBID", "SLURM_JOB_ID"), 0, math.MaxInt, 0)
	place.Job = fmt.Sprintf("%d.%s/%s", job, stepID(r.env), r.env("SLURM_RESTART_COUNT"))
	place.Port = cmp.Or(r.port("MASTER_PORT"), 50000+job%10000)
	place.Host = r.env("MASTER_ADDR")
	if name := r.firstSet("SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"); place.Host == "" && r.env(name) != "" {
		var ok bool
		if place.Host, ok = FirstHost(r.env(name)); !ok {
			r.failf("%s is %q, which is not a node list: correct it, or set MASTER_ADDR to rank 0's host", name, r.env(name))
		}
	}
	tasks := r.env(r.firstSet("SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"))
	if local := tasksOnNode(tasks, r.integer("SLURM_NODEID", 0, mostProcesses, -1)); local > place.LocalProcess && local <= place.Processes {
		place.LocalProcesses = local
	}
	return place
}

// firstSet returns the first of the names that has a value, or the last.
func (r *reader) firstSet(names ...string) string {
	for _, name := range names {
		if r.env(name) != "" {
			return name
		}
	}
	return names[len(names)-1]
}

const (
	numberRange = `\d+(?:-\d+)?`
	hostPattern = `(?:[\w.-]|\[` + numberRange + `(?:,` + numberRange + `)*\])+`
)

var (
	nodeList   = regexp.MustCompile(`^(` + hostPattern + `)(?:,` + hostPattern + `)*$`)
	bracket    = regexp.MustCompile(`\[(\d+)[^\]]*\]`)
	taskCounts = regexp.MustCompile(`^(\d{1,7})(?:\(x(\d{1,7})\))?$`)
)

// FirstHost returns the first host of a SLURM node list, such as gpu-007 of "gpu-[007-009],login".
func FirstHost(list string) (host string, ok bool) {
	match := nodeList.FindStringSubmatch(list)
	if match == nil {
		return "", false
	}
	return bracket.ReplaceAllString(match[1], "$1"), true
}

// tasksOnNode reads a list such as "2(x3),1", and returns 0 if it does not say.
func tasksOnNode(list string, node int) int {
	for entry := range strings.SplitSeq(list, ",") {
		match := taskCounts.FindStringSubmatch(entry)
		if match == nil || node < 0 {
			break
		}
		nodes, _ := strconv.Atoi(cmp.Or(match[2], "1"))
		if node -= nodes; node < 0 {
			tasks, _ := strconv.Atoi(match[1])
			return tasks
		}
	}
	return 0
}
