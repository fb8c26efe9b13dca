package clustertest

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var impatient = append([]string{"--set", "train.timeout=2s"}, endless...)

func without(all []*Process, rank int) []*Process {
	return slices.Delete(slices.Clone(all), rank, rank+1)
}

// The timeout stays at 10 minutes, so only the closed connection can explain the end.
func TestKilledRankIsNamedByAll(t *testing.T) {
	for _, victim := range []int{0, 2} {
		all := newProject(t).startPlain(4, map[int]string{everyRank: slowly}, endless...)
		all[0].Await("step 3:")
		all[victim].Signal(syscall.SIGKILL)
		allExit(without(all, victim), 1, fmt.Sprintf(`rank %d \(process \d+ on .*\) died`, victim))
	}
}

func killOneOfFour(t *testing.T, p project, command []string) {
	launcher := p.start([]string{slowly}, command...)
	launcher.Await("step 3:")
	if err := syscall.Kill(pidOf(launcher, 2), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if launcher.Wait() == 0 {
		t.Errorf("the launcher reports success:\n%s", launcher.Output())
	}
	launcher.Await(`rank 2 \(.*\) died`)
	for _, log := range []string{"log.txt", "log.rank-1-of-4.txt", "log.rank-3-of-4.txt"} {
		if text := p.read(log); !strings.Contains(text, "rank 2 (process") {
			t.Errorf("%s does not name rank 2:\n%s", log, text)
		}
	}
	wantNoProcessLeft(t, launcher)
}

func TestKilledRankUnderMPI(t *testing.T) {
	EachMPI(t, func(t *testing.T, mpi MPI) {
		t.Parallel()
		p := newProject(t)
		killOneOfFour(t, p, mpi.Sparing().Run(t, 4, p.command(endless...)...))
	})
}

func TestKilledRankUnderTorchrun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	killOneOfFour(t, p, NewHost(t).Run(slices.Concat(Torchrun(t), []string{"--nproc-per-node", "4"}, p.command(endless...))...))
}

func TestKilledRankIsInTheLogOfOneThatStillOpensItsData(t *testing.T) {
	p := newProject(t)
	all := p.startPlain(2, map[int]string{everyRank: "TRAIN_TROUBLE=never open"})
	for _, process := range all {
		process.Await("opening")
	}
	all[1].Signal(syscall.SIGKILL)
	defer all[0].Signal(syscall.SIGKILL)
	for deadline := time.Now().Add(patience / 2); !strings.Contains(p.read("log.txt"), "rank 1 (process"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the log does not name rank 1:\n%s", p.read("log.txt"))
		}
	}
}

func TestDamagedRecordOnOneRank(t *testing.T) {
	allExit(newProject(t).startPlain(4, map[int]string{3: "TRAIN_TROUBLE=damage"}), 1, `rank 3.*example "[^"]+".*, field "word": the record is damaged`)
}

func TestFrozenRank(t *testing.T) {
	t.Parallel()
	for _, victim := range []int{0, 1} {
		all := newProject(t).startPlain(3, map[int]string{everyRank: slowly}, impatient...)
		all[0].Await("step 3:")
		all[victim].Signal(syscall.SIGSTOP)
		allExit(without(all, victim), 1, fmt.Sprintf(`step \d+: [a-z -]+: no word from rank %d for 2s: the process is frozen`, victim))
		all[victim].Signal(syscall.SIGCONT)
		all[victim].Exits(1, fmt.Sprintf("no word from rank %d", victim))
	}
}

func TestBlockedSource(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"TRAIN_TROUBLE", "DEV_TROUBLE"} {
		all := newProject(t).startPlain(3, map[int]string{1: variable + "=block"}, "--set", "train.timeout=2s")
		allExit(all, 1, `step \d+: (control|evaluation) round: no word from rank 1 for 2s: alive`)
	}
}

func TestCutCable(t *testing.T) {
	t.Parallel()
	p, hosts := newProject(t), TwoHosts(t)
	var all []*Process
	for node, host := range hosts {
		all = append(all, p.start(append(srunVariables(node), slowly), host.Run(p.command(impatient...)...)...))
	}
	all[0].Await("step 3:")
	hosts[1].Unplug(t)
	all[0].Exits(1, "no word from rank 1 for 2s: the process is frozen or cut off")
	all[1].Exits(1, "no word from rank 0 for 2s: the process is frozen or cut off")
}

func TestBusyRankIsLeftAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	allExit(p.startPlain(3, map[int]string{everyRank: "HOOK=busy"}, "--set", "train.timeout=2s"), 0)
	p.wantAsOneRank(3)
}

func TestSuspendedJobDoesNotTimeOut(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	all := p.startPlain(2, map[int]string{everyRank: slowly}, "--set", "train.timeout=2s")
	all[0].Await("step 3:")
	for _, process := range all {
		process.Signal(syscall.SIGSTOP)
	}
	time.Sleep(4 * time.Second)
	for _, process := range all {
		process.Signal(syscall.SIGCONT)
	}
	allExit(all, 0)
	p.wantAsOneRank(2)
}
