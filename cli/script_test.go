package cli_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gopipe/gopipe/cli"
	_ "github.com/gopipe/gopipe/cpu"
	_ "github.com/gopipe/gopipe/hdf"
	_ "github.com/gopipe/gopipe/sources/arrow"
	_ "github.com/gopipe/gopipe/sources/text"
)

var update = flag.Bool("update", false, "rewrite the files that the scripts compare with")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gopipe": cli.Main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		UpdateScripts:       *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"fails": fails, "showstream": showStream},
	})
}

// fails is the script command "fails STATUS PROGRAM ARG...". The program must exit with that status,
// and its message must take at most two lines.
func fails(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != want {
		ts.Fatalf("got %v, want exit status %d", err, want)
	}
	_, message, found := strings.Cut("\n"+ts.ReadFile("stderr"), "\ngopipe: ")
	if !found || strings.Count(message, "\n") > 2 {
		ts.Fatalf("stderr does not end in a message of one or two lines")
	}
}

// showStream is the script command "showstream FILE", which prints an Arrow stream as text.
func showStream(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.Open(ts.MkAbs(args[0]))
	ts.Check(err)
	defer file.Close()
	stream, err := ipc.NewReader(file)
	ts.Check(err)
	out := ts.Stdout()
	for stream.Next() {
		var columns []string
		for i, column := range stream.RecordBatch().Columns() {
			columns = append(columns, fmt.Sprintf("%s=%v", stream.Schema().Field(i).Name, column))
		}
		fmt.Fprintln(out, strings.Join(columns, " "))
	}
	if stream.Err() != nil {
		fmt.Fprintln(out, "cut short")
	}
}
