package clustertest

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestSignalToOneRankStopsAll(t *testing.T) {
	for rank, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1} {
		p := newProject(t)
		all := p.startPlain(3, map[int]string{everyRank: slowly}, endless...)
		all[0].Await("step 3:")
		all[rank].Signal(signal)
		// The first to exit may make a launcher kill the rest, so the checkpoint must be whole by then.
		for !slices.ContainsFunc(all, func(p *Process) bool { return !p.Running() }) {
			time.Sleep(time.Millisecond)
		}
		step := p.wantOneCheckpoint()
		allExit(all, 128+int(signal))
		next := strconv.Itoa(step + 1)
		p.start(nil, p.command(append(endless, "--stop-after", next)...)...).Exits(0, fmt.Sprintf("resuming from .*step-%08d", step))
	}
}

func TestSignalDuringEvaluation(t *testing.T) {
	p := newProject(t)
	all := p.startPlain(2, map[int]string{1: "DEV_TROUBLE=crawl"})
	all[1].Await("crawling")
	all[1].Signal(syscall.SIGTERM)
	allExit(all, 128+int(syscall.SIGTERM))
	if p.wantOneCheckpoint(); len(p.records("eval")) > 0 {
		t.Error("the evaluation ran to its end")
	}
	allExit(p.startPlain(2, nil), 0)
	p.wantAsOneRank(2)
}

func TestEarlyStopping(t *testing.T) {
	p := newProject(t)
	all := p.startPlain(2, map[int]string{everyRank: "HOOK=stop early"}, "--set", "evaluate.dev.every=6 steps")
	allExit(all, 0, "stops at step 6\n")
	if step := p.wantOneCheckpoint(); step != 6 {
		t.Errorf("saved step %d", step)
	}
}

func TestSecondInterruptExitsAtOnce(t *testing.T) {
	t.Parallel()
	all := newProject(t).startPlain(2, map[int]string{everyRank: slowly}, endless...)
	all[0].Await("step 3:")
	// With its peer frozen, rank 0 cannot end in order.
	all[1].Signal(syscall.SIGSTOP)
	all[0].Signal(syscall.SIGINT)
	time.Sleep(2 * time.Second)
	all[0].Signal(syscall.SIGINT)
	all[0].Exits(128 + int(syscall.SIGINT))
	all[1].Signal(syscall.SIGCONT)
	all[1].Exits(1, `rank 0 \(.*\) died`)
}

func stopThroughLauncher(t *testing.T, p project, signal syscall.Signal, command []string) {
	launcher := p.start([]string{slowly}, command...)
	launcher.Await("step 3:")
	launcher.Signal(signal)
	launcher.Wait()
	wantNoProcessLeft(t, launcher)
	p.wantOneCheckpoint()
}

func TestSignalToMpirun(t *testing.T) {
	EachMPI(t, func(t *testing.T, mpi MPI) {
		t.Parallel()
		p := newProject(t)
		stopThroughLauncher(t, p, syscall.SIGUSR1, mpi.Run(t, 2, p.command(endless...)...))
	})
}

func TestSignalToTorchrun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	stopThroughLauncher(t, p, syscall.SIGTERM, NewHost(t).Run(slices.Concat(Torchrun(t), []string{"--nproc-per-node", "2"}, p.command(endless...))...))
}
