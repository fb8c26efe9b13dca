//go:build unix

package collective

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/clustertest"
)

// roles are what this test binary does when a launcher starts it.
var roles = map[string]func(rank) error{
	"contract": func(r rank) error {
		return errors.Join(keepsContract(r), checkSignals(r), checkNoAllocation(r), checkReducer(r))
	},
	"mismatch": mismatchedSum,
	"linger":   checkReducer,
	"die":      func(r rank) error { return sumUntil(r, os.Kill) },
	"freeze":   func(r rank) error { return sumUntil(r, syscall.SIGSTOP) },
}

func play(role string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	ranks, _ := strconv.Atoi(os.Getenv("COLLECTIVE_RANKS_" + os.Getenv("OMPI_COMM_WORLD_RANK") + os.Getenv("PMI_RANK")))
	timeout, _ := time.ParseDuration(os.Getenv("COLLECTIVE_TIMEOUT"))
	job, err := Join(context.Background(), Options{Ranks: ranks, Timeout: timeout, Dir: os.Getenv("COLLECTIVE_DIR")})
	if err != nil {
		return err
	}
	fmt.Println(job.Describe())
	for rank, err := range runRanks([]*Job{job}, roles[role]) {
		if err != nil {
			fmt.Printf("rank %d saw: %v\n", rank, err)
			job.Members()[0].Control.Abort(err)
		}
	}
	err = errors.Join(job.Close(), context.Cause(job.failed))
	if role == "linger" && job.Members()[0].Rank == 0 {
		time.Sleep(time.Second)
		fmt.Println("still here")
	}
	return err
}

// checkSignals fails, or ends the process, if the library has kept a handler of its own.
func checkSignals(r rank) (err error) {
	if r.Member != r.job.Members()[0] {
		return nil
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGUSR1)
	_ = must(os.FindProcess(os.Getpid())).Signal(syscall.SIGUSR1)
	select {
	case <-caught:
	case <-time.After(10 * time.Second):
		return errors.New("SIGUSR1 did not reach Go")
	}
	defer func() { _ = recover().(runtime.Error) }()
	var absent *rank
	return errors.New(absent.job.description)
}

// checkNoAllocation takes the best of several sums, since heartbeats allocate now and then.
func checkNoAllocation(r rank) (err error) {
	buffer := must(r.dev.Alloc(device.Float32, 1000))
	sum := func() { err = errors.Join(err, r.group.AllReduce(context.Background(), Call{}, r.stream, buffer)) }
	fewest := math.Inf(1)
	for range 5 {
		if r.Rank == 0 {
			fewest = min(fewest, testing.AllocsPerRun(1, sum))
		} else {
			sum()
			sum()
		}
	}
	// The race detector empties the pool that purego takes its frames from.
	build, _ := debug.ReadBuildInfo()
	if r.Rank == 0 && fewest > 0 && !slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return fmt.Errorf("%v allocations a sum", fewest)
	}
	return err
}

func checkReducer(r rank) error {
	grads := fill(100, func(i int) float32 { return float32((r.Rank + 1) * i) })
	reducer := must(NewReducer(r.group, r.dev, device.HostBuffer(device.Float32, grads), ReducerOptions{BucketBytes: 160}))
	defer reducer.Close()
	reducer.Begin(context.Background(), 1, r.stream)
	reducer.Ready(30 * r.Rank)
	return compare("buckets", reducer.Finish(), grads, fill(100, func(i int) float32 { return float32(triangle(r) * i) }))
}

// sumUntil spends nearly all its time inside MPI's blocking call, where rank 1 meets the signal.
func sumUntil(r rank, fate os.Signal) error {
	buffer := must(r.dev.Alloc(device.Float32, 4<<20))
	for step := 0; ; step++ {
		if step == 1 && r.Rank == 1 {
			time.AfterFunc(50*time.Millisecond, func() { _ = must(os.FindProcess(os.Getpid())).Signal(fate) })
		}
		if err := r.group.AllReduce(context.Background(), Call{"sum", step}, r.stream, buffer); err != nil {
			return err
		}
	}
}

func startRole(t *testing.T, mpi clustertest.MPI, processes int, role string, env ...string) *clustertest.Process {
	env = append(env, "COLLECTIVE_ROLE="+role, "COLLECTIVE_DIR="+t.TempDir())
	return clustertest.Start(t, env, mpi.Sparing().Run(t, processes, must(os.Executable()))...)
}

func TestMPIKeepsTheContract(t *testing.T) {
	clustertest.EachMPI(t, func(t *testing.T, mpi clustertest.MPI) {
		startRole(t, mpi, 3, "contract", "COLLECTIVE_RANKS_1=2").Exits(0, "4 ranks in 3 processes, from "+mpi.Family+".* through "+mpi.Family+`\D*`+mpi.Version)
	})
}

func TestLauncherSeesAnOrderlyEnd(t *testing.T) {
	clustertest.EachMPI(t, func(t *testing.T, mpi clustertest.MPI) {
		t.Parallel()
		clustertest.Start(t, []string{"COLLECTIVE_ROLE=linger"}, mpi.Run(t, 2, must(os.Executable()))...).Exits(0, "still here")
	})
}

func TestMPIMismatch(t *testing.T) {
	clustertest.EachMPI(t, func(t *testing.T, mpi clustertest.MPI) {
		startRole(t, mpi, 3, "mismatch").Exits(1, `saw: rank 0 called .*100 float32\), but rank 2 called .*101 float32`)
	})
}

func TestWaitInsideMPIEndsWithTheJob(t *testing.T) {
	clustertest.EachMPI(t, func(t *testing.T, mpi clustertest.MPI) {
		t.Parallel()
		job := startRole(t, mpi, 3, "die")
		job.Await(`rank 0 saw: rank 1 \(.*\) died`)
		job.Await(`rank 2 saw: rank 1 \(.*\) died`)
		if job.Wait() == 0 {
			t.Error("mpirun reports success")
		}
		job = startRole(t, mpi, 2, "freeze", "COLLECTIVE_TIMEOUT=2s")
		job.Await(`rank 0 saw: step \d+: sum: no word from rank 1 for 2s: the process is frozen`)
	})
}

func TestLibraryOfAnotherMPI(t *testing.T) {
	clustertest.EachMPI(t, func(t *testing.T, mpi clustertest.MPI) {
		if mpi.Family == "MPICH" {
			startRole(t, mpi, 2, "contract", "GOPIPE_MPI=libmpi.so.40").Exits(1, "MPICH started this job, but libmpi.so.40 is Open MPI")
		} else {
			startRole(t, mpi, 2, "mismatch", "GOPIPE_MPI=off").Exits(0, "2 ranks in 2 processes, from Open MPI.* over TCP")
		}
	})
}

func TestLibraryThatSeesAnotherJob(t *testing.T) {
	clustertest.MPIs(t)
	env := []string{"COLLECTIVE_ROLE=contract", "GOPIPE_MPI=libmpi.so.40", "RANK=1", "WORLD_SIZE=2", "MASTER_ADDR=127.0.0.1"}
	clustertest.Start(t, env, clustertest.NewHost(t).Run(must(os.Executable()))...).Exits(1, "started process 1 of 2, but .* sees 0 of 1")
}
