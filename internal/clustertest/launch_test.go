package clustertest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTorchrunOnTwoHosts(t *testing.T) {
	t.Parallel()
	p, hosts := newProject(t), TwoHosts(t)
	var agents []*Process
	for i, host := range hosts {
		options := []string{"--nnodes", "2", "--nproc-per-node", "2", "--node-rank", strconv.Itoa(i), "--master-addr", hosts[0].Address}
		agents = append(agents, p.start(nil, host.Run(slices.Concat(Torchrun(t), options, p.command())...)...))
	}
	allExit(agents, 0)
	agents[0].Await(`4 ranks in 4 processes, from torchrun \(RANK=0 WORLD_SIZE=4\).*MPI is faster`)
	p.wantAsOneRank(4)
}

func TestMpirunOnTwoHosts(t *testing.T) {
	EachMPI(t, func(t *testing.T, mpi MPI) {
		p := newProject(t)
		command := append([]string{"env", "AS_GOPIPE=1"}, p.command("--ranks", "2")...)
		p.start(nil, mpi.RunAcross(t, TwoHosts(t), command...)...).Exits(0, "4 ranks in 2 processes, .* through "+mpi.Family)
		p.wantAsOneRank(4)
	})
}

// srunVariables are those that srun's manual lists, for one task on each of two nodes.
func srunVariables(node int) []string {
	return strings.Fields(fmt.Sprintf(`SLURM_JOB_ID=4711234 SLURM_JOB_NODELIST=10.77.0.[1-2] SLURM_JOB_NUM_NODES=2 SLURM_NTASKS=2
		SLURM_STEP_ID=0 SLURM_STEP_NODELIST=10.77.0.[1-2] SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=1(x2) SLURM_TASKS_PER_NODE=1(x2)
		SLURM_PROCID=%[1]d SLURM_NODEID=%[1]d SLURM_LOCALID=0 ENVIRONMENT=BATCH`, node))
}

func TestSLURMOnTwoHosts(t *testing.T) {
	p, hosts := newProject(t), TwoHosts(t)
	first := p.start(srunVariables(0), hosts[0].Run(p.command("--ranks", "2")...)...)
	listening := ""
	for listening == "" && first.Running() {
		sockets := Start(t, nil, hosts[0].Run("ss", "--no-header", "--listening", "--tcp", "--numeric")...)
		sockets.Exits(0)
		listening = sockets.Output()
	}
	if strings.Count(listening, "\n") != 1 || !strings.Contains(listening, " 10.77.0.1:51234 ") {
		t.Errorf("rank 0 listens on:\n%s", listening)
	}
	p.start(srunVariables(1), hosts[1].Run(p.command("--ranks", "2")...)...).Exits(0)
	first.Exits(0, `4 ranks in 2 processes, from SLURM \(SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2\)`)
	p.wantAsOneRank(4)
}

func TestTwoHostsWithNoSharedFolder(t *testing.T) {
	projects, hosts := []project{newProject(t), newProject(t)}, TwoHosts(t)
	for _, args := range [][]string{{"--stop-after", "9"}, nil} {
		var all []*Process
		for rank, p := range projects {
			env := append(plainVariables(rank, 2, "29500"), "MASTER_ADDR="+hosts[0].Address, "GOPIPE_SECRET=only for this test")
			all = append(all, p.start(env, hosts[rank].Run(p.command(args...)...)...))
		}
		allExit(all, 0)
	}
	projects[0].wantAsOneRank(2)
}

func TestMpirunWinsOverSLURM(t *testing.T) {
	EachMPI(t, func(t *testing.T, mpi MPI) {
		p := newProject(t)
		command := append([]string{"env", "SLURM_PROCID=0", "SLURM_NTASKS=1"}, p.command("--stop-after", "2")...)
		p.start(nil, mpi.Run(t, 2, command...)...).Exits(0, `2 ranks in 2 processes, from `+mpi.Family+` \((OMPI_COMM_WORLD|PMI)_RANK=0 `)
		if log := p.read("log.rank-1-of-2.txt"); !strings.Contains(log, "_RANK=1 ") {
			t.Errorf("rank 1's log:\n%s", log)
		}
	})
}

func TestTwoClaimsToOneRank(t *testing.T) {
	p, port := newProject(t), FreePort(t)
	var all []*Process
	for _, rank := range []int{0, 1, 1} {
		all = append(all, p.start(plainVariables(rank, 3, port), p.command()...))
	}
	allExit(all, 1, "two processes claim rank 1")
}

func TestBadNodeList(t *testing.T) {
	p := newProject(t)
	p.start(append(srunVariables(0), "SLURM_STEP_NODELIST=n[1-"), p.command()...).Exits(1, `SLURM_STEP_NODELIST is "n\[1-"`)
}

func TestRanksThatDifferAreRefused(t *testing.T) {
	for want, change := range map[string]func(project) []string{
		`train.optimizer.lr \(0.5 against 0.003\)`: func(project) []string { return []string{"--set", "train.optimizer.lr=0.5"} },
		"the training data":                        func(p project) []string { p.writeWords("train.tsv", trainWords, 3); return nil }, //nolint:unparam // the table fixes the signature
	} {
		first, second, port, secret := newProject(t), newProject(t), FreePort(t), "GOPIPE_SECRET=only for this test"
		allExit([]*Process{
			first.start(append(plainVariables(0, 2, port), secret), first.command()...),
			second.start(append(plainVariables(1, 2, port), secret), second.command(change(second)...)...),
		}, 1, "rank 1 differs from rank 0 in .*"+want)
		if steps := first.records("train"); len(steps) > 0 {
			t.Errorf("it trained: %v", steps)
		}
	}
}
