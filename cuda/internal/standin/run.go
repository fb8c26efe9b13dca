package standin

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const (
	childVariable = "STANDIN_TEST"
	ranMark       = "the body has run"
)

// Run runs body in a process of its own that uses the stand-in, since libraries load once in a process.
// It is the first thing that the test or subtest does, and makes it parallel.
func Run(t *testing.T, options Options, body func(t *testing.T)) {
	t.Helper()
	if output, err := Try(t, options, body); err != nil || strings.Contains(output, "stand-in:") {
		t.Fatalf("%v\n%s", err, output)
	}
}

// Try is Run for a body that may fail: it returns the process's output and how it ended.
func Try(t *testing.T, options Options, body func(t *testing.T)) (string, error) {
	t.Helper()
	return Isolate(t, func() []string {
		// ASan cannot share a process with the race detector.
		options.Sanitized = options.Sanitized && !RaceDetector()
		return Env(t, options)
	}, body)
}

// Isolate is Try with any environment.
func Isolate(t *testing.T, env func() []string, body func(t *testing.T)) (string, error) {
	t.Helper()
	if os.Getenv(childVariable) == t.Name() {
		body(t)
		fmt.Println(ranMark)
		t.SkipNow() // What follows the call is for the parent.
	}
	t.Parallel()
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+strings.Join(levels, "/"), "-test.timeout=5m", "-test.v")
	child.Env = append(env(), childVariable+"="+t.Name())
	output, err := child.CombinedOutput()
	if err == nil && !strings.Contains(string(output), ranMark) {
		t.Fatalf("the child process did not finish the test:\n%s", output)
	}
	return string(output), err
}
