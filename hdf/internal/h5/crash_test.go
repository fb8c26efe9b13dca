package h5

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"
)

func TestAFaultEndsTheProcessWithAMessage(t *testing.T) {
	const asChild = "H5_TEST_FAULT"
	if os.Getenv(asChild) != "" {
		_ = Do(func(s *Scope) {
			s.OnCrash("a.hdf is corrupt\n")
			var missing *time.Time
			t.Log(*missing)
		})
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), asChild+"=1")
	output, _ := child.CombinedOutput()
	if status := child.ProcessState.Sys().(syscall.WaitStatus); status.ExitStatus() != 1 || string(output) != "a.hdf is corrupt\n" {
		t.Errorf("status %v and %q", status, output)
	}
}

func TestFaultsOutsideTheLibraryStayPanics(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := Do(func(s *Scope) { s.OnCrash("wrongly blamed\n") }); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if _, ok := recover().(runtime.Error); !ok {
			t.Error("no panic")
		}
	}()
	var missing *time.Time
	t.Log(*missing)
}
