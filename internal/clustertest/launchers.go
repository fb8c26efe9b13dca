package clustertest

import (
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

// MPI is an installation of MPI.
type MPI struct {
	// Family is "Open MPI" or "MPICH".
	Family, Version string
	mpirun          string
}

// MPIs returns those whose mpirun is listed in $GOPIPE_MPIRUNS.
func MPIs(t testing.TB) (all []MPI) {
	t.Helper()
	for _, mpirun := range filepath.SplitList(testenv.Require(t, "GOPIPE_MPIRUNS")) {
		output, err := exec.Command(mpirun, "--version").CombinedOutput()
		if err != nil {
			t.Fatalf("%s --version: %v: %s", mpirun, err, output)
		}
		mpi := MPI{Family: "Open MPI", Version: string(regexp.MustCompile(`\d+\.\d+`).Find(output)), mpirun: mpirun}
		if regexp.MustCompile(`HYDRA`).Match(output) {
			mpi.Family = "MPICH"
		}
		all = append(all, mpi)
	}
	return all
}

// EachMPI runs a subtest for each installation.
func EachMPI(t *testing.T, test func(*testing.T, MPI)) {
	t.Helper()
	for _, mpi := range MPIs(t) {
		t.Run(mpi.Family+" "+mpi.Version, func(t *testing.T) { test(t, mpi) })
	}
}

// Run returns the command line that runs processes of a command on a host of their own.
func (m MPI) Run(t testing.TB, processes int, command ...string) []string {
	t.Helper()
	// MPICH kills every process the moment one dies, unless told not to and shielded from the signal.
	options := []string{"-disable-auto-cleanup", "sh", "-c", `trap : INT TERM USR1; "$@"; exit $?`, "sh"}
	if m.Family == "Open MPI" {
		options = []string{"--allow-run-as-root", "--oversubscribe", "--bind-to", "none"}
	}
	return NewHost(t).Run(slices.Concat([]string{m.mpirun, "-np", strconv.Itoa(processes)}, options, command)...)
}

// Torchrun returns the start of a command line: its options and then the command follow.
func Torchrun(t testing.TB) []string {
	t.Helper()
	return []string{testenv.Python(t), "-m", "torch.distributed.run", "--no-python"}
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}
