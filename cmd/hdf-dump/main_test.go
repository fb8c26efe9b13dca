package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

const asCommand = "HDF_DUMP_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is hdf-dump, run by the test binary.
type process struct {
	*exec.Cmd
	output bytes.Buffer
}

// prepare sets up hdf-dump behind the given shell commands.
func prepare(t *testing.T, shell string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), "sh", append([]string{"-c", shell + `exec "$0" "$@"`, must(os.Executable())}, args...)...)}
	p.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0", "XDG_CACHE_HOME="+t.TempDir())
	p.Stdout, p.Stderr = &p.output, &p.output
	return p
}

func (p *process) want(t *testing.T, status int, pattern string) {
	t.Helper()
	if p.Process == nil {
		check(t, p.Start())
	}
	_ = p.Wait() // The status is checked below.
	output := p.output.String()
	if p.ProcessState.ExitCode() != status || !regexp.MustCompile(pattern).MatchString(output) || strings.Contains(output, "HDF5-DIAG") {
		t.Fatalf("%q: status %d and %q, want %d and %q", p.Args[4:], p.ProcessState.ExitCode(), output, status, pattern)
	}
}

func dump(t *testing.T, args ...string) *process { return prepare(t, "", args...) }

// inNewFolder moves to a folder with in.hdf, which holds n sequences of the lengths 3, 1, 4, 2, 5, 3, ...
func inNewFolder(t *testing.T, n int) {
	t.Chdir(t.TempDir())
	fields := []pipe.Field{
		{Name: "data", Type: pipe.Int32, Sequence: true, Classes: 2, Labels: []string{"nein", "ja"}},
		{Name: "text", Type: pipe.String},
	}
	var examples []pipe.Example
	for i := range n {
		ids := slices.Repeat([]int32{int32(i % 2)}, (2+3*i)%5+1)
		examples = append(examples, pipe.Example{Tag: fmt.Sprint(i), Fields: map[string]any{"data": ids, "text": fmt.Sprint("größe ", i)}})
	}
	sink := must(sources.Create("in.hdf", fields, sources.WriteOptions{}))
	defer sink.Close()
	check(t, sink.Write(t.Context(), everything(t, must(pipe.NewMemory(fields, examples...)))))
	check(t, sink.Commit())
}

func everything(t *testing.T, source pipe.Source) *pipe.Batch {
	defer source.Close()
	ids, batch := make([]int64, source.Len()), new(pipe.Batch)
	for i := range ids {
		ids[i] = int64(i)
	}
	check(t, source.Read(t.Context(), ids, batch))
	return batch
}

func read(t *testing.T, path string) *pipe.Batch {
	return everything(t, must(sources.Open(t.Context(), []string{path}, sources.Options{})))
}

func create(t *testing.T, path, content string) { check(t, os.WriteFile(path, []byte(content), 0o600)) }

func wantFiles(t *testing.T, want ...string) {
	t.Helper()
	if got := must(filepath.Glob("*")); !slices.Equal(got, want) {
		t.Fatalf("the folder holds %q, want %q", got, want)
	}
}
