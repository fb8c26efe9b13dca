package clustertest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"
)

// patience only keeps a broken test from hanging.
const patience = 2 * time.Minute

// Process is a running command.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	output string
	done   chan struct{}
}

// Start starts a command with additional variables. The end of the test ends it.
func Start(t testing.TB, env []string, command ...string) *Process {
	t.Helper()
	p := &Process{t: t, output: filepath.Join(t.TempDir(), "output"), done: make(chan struct{})}
	output, err := os.Create(p.output)
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	p.cmd = exec.CommandContext(ctx, command[0], command[1:]...)
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), output, output
	// A launcher needs the chance to end its own children.
	p.cmd.Cancel, p.cmd.WaitDelay = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		defer cancel()
		_ = p.cmd.Wait() // Wait reads the status
	}()
	t.Cleanup(func() { <-p.done })
	return p
}

// Output returns what it has written so far, to stdout and stderr.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.output)
	return string(text)
}

// Signal sends it a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("%v: %v\n%s", signal, err, p.Output())
	}
}

// Running reports whether it has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Await waits until the output matches a pattern, and returns the match with its groups.
func (p *Process) Await(pattern string) []string {
	p.t.Helper()
	for wanted := regexp.MustCompile(pattern); ; time.Sleep(5 * time.Millisecond) {
		running := p.Running()
		if match := wanted.FindStringSubmatch(p.Output()); match != nil {
			return match
		}
		if !running {
			p.t.Fatalf("%v ended without writing %q:\n%s", p.cmd.Args, pattern, p.Output())
		}
	}
}

// Wait returns the exit status, or -1 after death by a signal.
func (p *Process) Wait() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Exits waits for the end, and checks the status and that the output matches the patterns.
func (p *Process) Exits(status int, patterns ...string) {
	p.t.Helper()
	if got := p.Wait(); got != status {
		p.t.Fatalf("%v: exit status %d, want %d:\n%s", p.cmd.Args, got, status, p.Output())
	}
	for _, pattern := range patterns {
		p.Await(pattern)
	}
}
