package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

func open(path string) (lookup func(string) uintptr, unload func() error, err error) {
	// Open MPI's plug-ins find the library's symbols only if they are global.
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	return func(name string) uintptr {
		symbol, _ := purego.Dlsym(handle, name) // 0 if absent
		return symbol
	}, func() error { return purego.Dlclose(handle) }, err
}

func callC(function uintptr, args []uintptr) int32 {
	result, _, _ := purego.SyscallN(function, args...)
	return int32(result)
}

func newCallback(function any) uintptr { return purego.NewCallback(function) }

// nap sleeps for less than the millisecond to which Go rounds an idle thread's timers.
func nap(d time.Duration) {
	spec := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&spec, nil) // a signal only shortens it
}

// signalHandlers holds the kernel's struct sigaction of each classic signal.
//
// MPI libraries install handlers without SA_ONSTACK, which is fatal in Go. Putting Go's own back
// also keeps SIGUSR1 for checkpoints, and faults as panics.
type signalHandlers [32][4]uint64

func saveSignalHandlers() (saved signalHandlers) {
	for signal := 1; signal < len(saved); signal++ {
		sigaction(signal, nil, &saved[signal])
	}
	return saved
}

func (saved *signalHandlers) restore() {
	for signal, now := range saveSignalHandlers() {
		if now != saved[signal] {
			sigaction(signal, &saved[signal], nil)
		}
	}
}

func sigaction(signal int, set, get *[4]uint64) {
	const maskBytes = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(get)), maskBytes, 0, 0)
}

var launcherPrograms = []string{"orterun", "orted", "prterun", "prted", "prte", "mpirun", "hydra_pmi_proxy", "pmi_proxy", "mpiexec.hydra"}

// besideLauncher returns the libraries installed with the launcher that this process descends from.
func besideLauncher(names []string) (paths []string) {
	for pid := os.Getppid(); pid > 0; pid = parentOf(pid) {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // empty for another user's process
		if !slices.Contains(launcherPrograms, filepath.Base(program)) {
			continue
		}
		for _, dir := range []string{"lib", "lib64"} {
			for _, name := range names {
				path := filepath.Join(filepath.Dir(program), "..", dir, name)
				if _, err := os.Stat(path); err == nil {
					paths = append(paths, path)
				}
			}
		}
		break
	}
	return paths
}

func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	line, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(line) // 0 ends the search
	return parent
}

// LauncherProcessors returns how many processors the parent process may use, or 0.
func LauncherProcessors() int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(os.Getppid(), &set) != nil {
		return 0
	}
	return set.Count()
}
