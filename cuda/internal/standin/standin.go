// Package standin runs tests on a host program that stands in for the CUDA driver, cuBLAS and NCCL.
// Its C++ is in native/; g++ builds it, and the kernels' unmodified source, against NVIDIA's headers.
// Only tests import this package.
//
// It shows that indexing, barriers, stream order and the use of the three libraries are right by their
// documentation. It shows nothing of PTX, tensor cores, memory fences, the real libraries or speed.
package standin

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

// Options describes the machine that the stand-in pretends to be.
type Options struct {
	// GPUs is their number; 0 means 1.
	GPUs int
	// Sanitized builds everything with ASan and alignment checks.
	Sanitized bool
	// Reversed runs blocks, warps and threads last to first.
	Reversed bool
	// Eager names the stream of each GPU, counted from 1 in order of creation, that runs as early as it may.
	// All others run as late as they may.
	Eager int
	// Modules are the test's own kernels, beside the built-in ones.
	Modules []Module
	// Env holds further variables, such as the STANDIN_ settings that native/ reads.
	Env []string
}

// Module is CUDA source with the options that the test gives to cuda.Source.
type Module struct {
	Name, Source string
	Options      []string
}

// Toolkit returns the CUDA 12.9 environment, or ends the test.
func Toolkit(t testing.TB) string {
	t.Helper()
	return testenv.Require(t, "GOPIPE_CUDA_12")
}

// Env returns the variables with which a process uses the stand-in, building it if need be.
func Env(t testing.TB, options Options) []string {
	t.Helper()
	toolkit := Toolkit(t)
	if _, err := exec.LookPath("g++"); err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		testenv.Missing(t, "g++ on linux/amd64")
	}
	compiler := filepath.Join(toolkit, "lib/libnvrtc.so.12")
	if err := os.Setenv("GOPIPE_LIBNVRTC", compiler); err != nil { //nolint:usetesting // Tests run in parallel, and all set the same.
		t.Fatal(err)
	}
	b := builder{toolkit: toolkit, sources: filepath.Join(testenv.Root(t), "cuda/internal"), sanitized: options.Sanitized}
	library, modules, err := b.build(options.Modules)
	if err != nil {
		t.Fatal(err)
	}
	// NCCL's id must hold a path below this one, which a test's own folder is too long for.
	scratch, err := os.MkdirTemp("", "standin") //nolint:usetesting // See above.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(scratch) })
	for name, file := range modules {
		if err := os.Symlink(file, filepath.Join(scratch, name)); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{
		"GOPIPE_LIBCUDA=" + library, "GOPIPE_LIBCUBLAS=" + library, "GOPIPE_LIBNCCL=" + library,
		"GOPIPE_LIBNVRTC=" + compiler, "LD_LIBRARY_PATH=" + filepath.Dir(library),
		"STANDIN_MODULES=" + scratch, "TMPDIR=" + scratch,
		fmt.Sprint("STANDIN_GPUS=", cmp.Or(options.GPUs, 1)), fmt.Sprint("STANDIN_EAGER=", options.Eager),
	}
	if options.Reversed {
		env = append(env, "STANDIN_REVERSED=1")
	}
	if options.Sanitized {
		asan, err := exec.Command("g++", "-print-file-name=libasan.so").Output()
		if err != nil {
			t.Fatal(err)
		}
		// Go needs its own signal handlers and stacks, and fibers confuse the search for leaks.
		env = append(env, "LD_PRELOAD="+strings.TrimSpace(string(asan)),
			"ASAN_OPTIONS=detect_leaks=0:handle_segv=0:use_sigaltstack=0:detect_stack_use_after_return=0")
	}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CUDA_VISIBLE_DEVICES=") })
	return slices.Concat(inherited, env, options.Env)
}
