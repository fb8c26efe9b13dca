package clustertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

// MPI is an installation of MPI.
type MPI struct {
	// Family is "Open MPI" or "MPICH".
	Family, Version string
	mpirun          string
	sparing         bool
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

// Sparing lets the other processes end by themselves after one dies. MPICH would kill them at once,
// unless told not to, and kept both from seeing the signal and from reading the dead one's memory.
func (m MPI) Sparing() MPI {
	m.sparing = true
	return m
}

// Run returns the command line that runs processes of a command on a host of their own.
func (m MPI) Run(t testing.TB, processes int, command ...string) []string {
	t.Helper()
	var options []string
	if m.Family == "Open MPI" {
		options = []string{"--allow-run-as-root", "--oversubscribe", "--bind-to", "none"}
	} else if m.sparing {
		options = []string{"-disable-auto-cleanup", "-genv", "MPIR_CVAR_CH4_CMA_ENABLE", "0", "sh", "-c", `trap : INT TERM USR1; "$@"; exit $?`, "sh"}
	}
	return NewHost(t).Run(slices.Concat([]string{m.mpirun, "-np", strconv.Itoa(processes)}, options, command)...)
}

// RunAcross returns the command line that runs one process of a command on each of two hosts.
func (m MPI) RunAcross(t testing.TB, hosts [2]Host, command ...string) []string {
	t.Helper()
	// This stands in for ssh. The second host gets a name of its own, or MPI would share memory with it.
	login := filepath.Join(t.TempDir(), "login")
	script := fmt.Sprintf(`#!/bin/sh
while [ "$1" != %s ]; do shift; done; shift
exec %s unshare --uts sh -c "hostname second; $*"
`, hosts[1].Address, strings.Join(hosts[1].Run(), " "))
	if err := os.WriteFile(login, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	both := hosts[0].Address + "," + hosts[1].Address
	options := []string{"-hosts", both, "-launcher", "rsh", "-launcher-exec", login, "-iface", "cable"}
	if m.Family == "Open MPI" {
		options = []string{"--allow-run-as-root", "--bind-to", "none", "--host", both, "--mca", "plm_rsh_agent", login}
	}
	return hosts[0].Run(slices.Concat([]string{m.mpirun, "-np", "2"}, options, command)...)
}

// Torchrun returns the start of a command line: its options and then the command follow.
func Torchrun(t testing.TB) []string {
	t.Helper()
	return []string{testenv.Python(t), "-m", "torch.distributed.run", "--no-python"}
}

// FreePort returns a loopback port that was free a moment ago. It lies below those that the system
// gives to outgoing connections, any of which could else take it.
func FreePort(t testing.TB) string {
	t.Helper()
	for range 100 {
		port := strconv.Itoa(20000 + rand.IntN(9000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}
