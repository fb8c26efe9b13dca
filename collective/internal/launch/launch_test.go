package launch

import (
	"strings"
	"testing"
)

func environment(assignments string) Env {
	values := map[string]string{}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

const (
	srun = "SLURM_JOB_ID=123456 SLURM_STEP_ID=0 SLURM_PROCID=6 SLURM_NTASKS=7 SLURM_STEP_NUM_TASKS=7 SLURM_LOCALID=0 SLURM_NODEID=3 " +
		"SLURM_STEP_TASKS_PER_NODE=2(x3),1 SLURM_STEP_NODELIST=n[05-08] SLURM_JOB_NODELIST=n[01-08] ENVIRONMENT=BATCH "
	torchrun = "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 MASTER_ADDR=head MASTER_PORT=29500 " +
		"TORCHELASTIC_RUN_ID=none TORCHELASTIC_RESTART_COUNT=2 TORCHELASTIC_USE_AGENT_STORE=True "
	openMPI = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=77 "
)

func TestDetect(t *testing.T) {
	alone := Place{Processes: 1, LocalProcesses: 1}
	for name, c := range map[string]struct {
		env  string
		want Place
	}{
		"nothing":                 {"", alone},
		"an unrelated RANK":       {"RANK=captain", alone},
		"a batch script":          {"SLURM_JOB_ID=1 SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_LOCALID=0 ENVIRONMENT=BATCH", alone},
		"salloc's shell":          {"SLURM_JOB_ID=1 SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=4294967290", alone},
		"srun":                    {srun, Place{SLURM, "", 6, 7, 0, 1, "n05", 53456, "123456.0/"}},
		"srun with PMI":           {srun + "PMI_RANK=6 PMI_SIZE=7", Place{SLURM, "", 6, 7, 0, 1, "n05", 53456, "123456.0/"}},
		"srun with an address":    {srun + "WORLD_SIZE=7 MASTER_ADDR=ib0 MASTER_PORT=9", Place{SLURM, "", 6, 7, 0, 1, "ib0", 9, "123456.0/"}},
		"srun, fewest variables":  {"SLURM_JOB_ID=7 SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_NODELIST=a,b", Place{SLURM, "", 1, 2, -1, 0, "a", 50007, "7./"}},
		"torchrun":                {torchrun, Place{Torchrun, "", 3, 4, 1, 2, "head", 0, "29500/2"}},
		"torchrun with a port":    {torchrun + "GOPIPE_PORT=7000 GOPIPE_ADDR=fast", Place{Torchrun, "", 3, 4, 1, 2, "fast", 7000, "29500/2"}},
		"torchrun inside others":  {srun + openMPI + torchrun, Place{Torchrun, "", 3, 4, 1, 2, "head", 0, "29500/2"}},
		"Open MPI inside SLURM":   {"SLURM_PROCID=0 SLURM_NTASKS=1 " + openMPI, Place{OpenMPI, "", 1, 2, 1, 2, "", 0, "77"}},
		"MPICH inside SLURM":      {srun + "PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1", Place{MPICH, "", 2, 3, 0, 1, "", 0, ""}},
		"plain variables":         {"RANK=1 WORLD_SIZE=2 MASTER_ADDR=::1 MASTER_PORT=80", Place{Plain, "", 1, 2, -1, 0, "::1", 80, "80"}},
		"one process, no address": {"RANK=0 WORLD_SIZE=1", Place{Plain, "", 0, 1, -1, 0, "", 0, "0"}},
	} {
		got, err := Detect(environment(c.env))
		if got.Variables = ""; err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestDetectErrors(t *testing.T) {
	for env, want := range map[string]string{
		"RANK=2 WORLD_SIZE=2 MASTER_ADDR=a":                     `RANK is "2": set it to a whole number from 0 to 1`,
		"RANK=0 WORLD_SIZE=two":                                 `WORLD_SIZE is "two"`,
		"WORLD_SIZE=2":                                          "RANK is not set",
		"RANK=1 MASTER_ADDR=a":                                  "WORLD_SIZE is not set",
		"RANK=0 WORLD_SIZE=2":                                   "set MASTER_ADDR",
		torchrun + "MASTER_PORT=70000":                          `MASTER_PORT is "70000"`,
		torchrun + "LOCAL_RANK=2":                               `LOCAL_RANK is "2"`,
		"SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_JOB_NODELIST=n[1-": `SLURM_JOB_NODELIST is "n[1-", which is not a node list`,
	} {
		if _, err := Detect(environment(env)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", env, err, want)
		}
	}
}

var firstHosts = map[string]string{
	"gpu-a-[007-009]": "gpu-a-007", "red,green": "red", "n[3,5]": "n3", "login,n[01,04]": "login", "r[1-2]n[1-2]": "r1n1", "10.0.0.[1-2]": "10.0.0.1",
	"n[1-": "", "n[]": "", "n[1-]": "", "a,,b": "", "n[[1]]": "", "a,n1]": "", "": "",
}

func TestFirstHost(t *testing.T) {
	for list, want := range firstHosts {
		if got, ok := FirstHost(list); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", list, got, ok, want)
		}
	}
}

func FuzzDetect(f *testing.F) {
	for _, seed := range []string{srun, torchrun, openMPI} {
		f.Add(seed, "r[1-2]n[1,2],login")
	}
	f.Fuzz(func(t *testing.T, env, list string) {
		p, err := Detect(environment(env))
		if err == nil && (p.Process < 0 || p.Process >= p.Processes || p.LocalProcess >= p.Processes || p.Port < 0 || p.Port > 65535) {
			t.Errorf("accepted %+v", p)
		}
		if host, ok := FirstHost(list); ok && (host == "" || strings.ContainsAny(host, "[], ")) {
			t.Errorf("%q gave the host %q", list, host)
		}
	})
}
