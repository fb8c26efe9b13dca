package collective

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopipe/gopipe/collective/internal/wire"
	"github.com/gopipe/gopipe/internal/clustertest"
)

func sameOptions(t *testing.T, processes int) []Options {
	return slices.Repeat([]Options{{Dir: t.TempDir()}}, processes)
}

func claims(t *testing.T, size int, processes ...int) (envs []variables) {
	port := clustertest.FreePort(t)
	for _, process := range processes {
		envs = append(envs, plainVariables(process, size, port))
	}
	return envs
}

func places(jobs []*Job) (all []string) {
	for _, job := range jobs {
		for _, m := range job.Members() {
			all = append(all, fmt.Sprintf("%d:%d/%d", m.Rank, m.LocalRank, m.LocalRanks))
		}
	}
	return all
}

func TestRanksAreNumberedAcrossProcesses(t *testing.T) {
	jobs := newJobs(t, 0, 2, 1)
	wantNoErrors(t, []error{compare("by host name", nil, places(jobs), []string{"0:0/3", "1:1/3", "2:2/3"})})
	wantErrors(t, `^3 ranks in 2 processes, from plain variables \(RANK=1 WORLD_SIZE=2\); .*TCP.*MPI is faster`, errors.New(jobs[1].Describe()))

	envs := claims(t, 2, 0, 1)
	for _, env := range envs {
		env["LOCAL_RANK"], env["LOCAL_WORLD_SIZE"] = "0", "1"
	}
	jobs, errs := joinAll(t, slices.Repeat([]Options{{Ranks: 2, Dir: t.TempDir()}}, 2), envs)
	wantNoErrors(t, errs)
	wantNoErrors(t, []error{compare("by variables", nil, places(jobs), []string{"0:0/2", "1:1/2", "2:0/2", "3:1/2"})})
}

func TestTwoClaimsToOneRank(t *testing.T) {
	for _, claimed := range []int{0, 1} {
		_, errs := joinAll(t, sameOptions(t, 2+claimed), claims(t, 3, []int{0, claimed, 1}[:2+claimed]...))
		wantErrors(t, fmt.Sprintf("two processes claim rank %d", claimed), errs...)
	}
}

func TestLateClaimLeavesTheJobRunning(t *testing.T) {
	options, envs := sameOptions(t, 2), claims(t, 2, 0, 1)
	jobs, errs := joinAll(t, options, envs)
	wantNoErrors(t, errs)
	_, errs = joinAll(t, options, envs)
	wantErrors(t, "two processes claim rank", errs...)
	wantNoErrors(t, runRanks(jobs, checkControl))
}

func TestSizesThatDiffer(t *testing.T) {
	envs := claims(t, 2, 0, 1)
	envs[1]["WORLD_SIZE"] = "3"
	_, errs := joinAll(t, sameOptions(t, 2), envs)
	wantErrors(t, "expects 3 processes, but rank 0 expects 2", errs...)
}

func TestRankThatNeverComes(t *testing.T) {
	for process, pattern := range []string{"ranks 1, 2 did not join rank 0 at 127.0.0.1", "rank 1 cannot reach rank 0.*no such file.*GOPIPE_SECRET"} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err := join(ctx, Options{Dir: t.TempDir()}, claims(t, 3, process)[0].get)
		cancel()
		wantErrors(t, pattern, err)
	}
}

func TestPortInUse(t *testing.T) {
	t.Parallel()
	env := claims(t, 2, 0)[0]
	defer must(net.Listen("tcp", "127.0.0.1:"+env["MASTER_PORT"])).Close()
	_, err := join(t.Context(), Options{Dir: t.TempDir()}, env.get)
	wantErrors(t, "which is in use: choose another port", err)
}

func TestSecretFromTheEnvironmentNeedsNoFolder(t *testing.T) {
	envs := claims(t, 2, 0, 1)
	_, err := join(t.Context(), Options{}, envs[0].get)
	wantErrors(t, "set GOPIPE_SECRET", err)
	envs[0]["GOPIPE_SECRET"], envs[1]["GOPIPE_SECRET"] = "s", "s"
	_, errs := joinAll(t, make([]Options, 2), envs)
	wantNoErrors(t, errs)
}

func TestStaleTicketIsReplacedAndRemoved(t *testing.T) {
	options, envs := sameOptions(t, 2), claims(t, 2, 0, 1)
	path := wire.TicketPath(options[0].Dir, envs[0]["MASTER_PORT"])
	wantNoErrors(t, []error{wire.Ticket{Secret: "an earlier job's"}.Publish(path)})
	early := make(chan *Job)
	go func() { early <- must(join(t.Context(), options[1], envs[1].get)) }()
	time.Sleep(50 * time.Millisecond)
	jobs := []*Job{must(join(t.Context(), options[0], envs[0].get)), <-early}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 || strings.Contains(string(must(os.ReadFile(path))), "earlier") {
		t.Errorf("the ticket has mode %v and holds %s", mode, must(os.ReadFile(path)))
	}
	wantNoErrors(t, closeAll(jobs))
	if left := must(filepath.Glob(filepath.Join(options[0].Dir, "*"))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestDoctor(t *testing.T) {
	for name, value := range plainVariables(1, 2, "1") {
		t.Setenv(name, value)
	}
	t.Setenv("GOPIPE_MPI", "off")
	var report strings.Builder
	if err := Doctor(&report); err != nil || !strings.HasPrefix(report.String(), "launcher: process 1 of 2, from plain variables (RANK=1 WORLD_SIZE=2)\nMPI: off") {
		t.Errorf("%v\n%s", err, &report)
	}
	t.Setenv("GOPIPE_MPI", filepath.Join(t.TempDir(), "libmpi.so"))
	wantErrors(t, "^GOPIPE_MPI: .*set it to the path of a libmpi", Doctor(&report))
}

func TestLoopbackIsWarnedOfOnlyWithOtherHosts(t *testing.T) {
	for local, want := range map[string]bool{"1": true, "2": false, "": false} {
		var log strings.Builder
		options, envs := sameOptions(t, 2), claims(t, 2, 0, 1)
		options[0].Log, envs[0]["LOCAL_WORLD_SIZE"] = slog.New(slog.NewTextHandler(&log, nil)), local
		_, errs := joinAll(t, options, envs)
		wantNoErrors(t, errs)
		if got := strings.Contains(log.String(), "which other hosts cannot reach: set GOPIPE_ADDR"); got != want {
			t.Errorf("with LOCAL_WORLD_SIZE=%q the log is %q", local, log.String())
		}
	}
}
