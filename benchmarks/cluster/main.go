// Command cluster measures what it costs to run on several processes.
//
//	go run ./benchmarks/cluster allreduce [-mpirun PATH]
//	go run ./benchmarks/cluster scaling   [-mpirun PATH] -gopipe PATH
//	go run ./benchmarks/cluster control   [-ranks 1024]
//
// allreduce needs the mpicc beside mpirun, and adds gloo if $GOPIPE_PYTHON has PyTorch.
// MPI's launchers and gloo listen on all interfaces: on a shared machine, run in a network namespace.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

type settings struct {
	mpirun, gopipe string
	ranks, rounds  int
	// dir is scratch space.
	dir string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(args []string) (err error) {
	benchmarks := map[string]func(settings) error{"allreduce": compareAllReduce, "scaling": compareScaling, "control": timeControl, "rank": timeAllReduce}
	if len(args) == 0 || benchmarks[args[0]] == nil {
		return fmt.Errorf("give allreduce, scaling or control, not %q", args)
	}
	var s settings
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	flags.StringVar(&s.mpirun, "mpirun", "mpirun", "the MPI launcher")
	flags.StringVar(&s.gopipe, "gopipe", "gopipe", "the binary to train with")
	flags.IntVar(&s.ranks, "ranks", 1024, "simulated ranks")
	flags.IntVar(&s.rounds, "rounds", 3, "how often the contestants take turns")
	_ = flags.Parse(args[1:]) // exits on error
	if s.dir, err = os.MkdirTemp("", "gopipe-cluster"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	return benchmarks[args[0]](s)
}

func output(env []string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", command, err, text)
	}
	return string(text), nil
}

// underMPI leaves processes unbound, with a flag that both families of MPI take.
func (s settings) underMPI(processes string, command ...string) []string {
	return append([]string{s.mpirun, "-np", processes, "--bind-to", "none"}, command...)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
