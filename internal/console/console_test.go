package console

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func ExampleNewHandler() {
	log := slog.New(NewHandler(os.Stdout, HandlerOptions{})).With("dataset", "dev")
	log.Debug("not shown")
	log.WithGroup("first").Warn("skipped \x1b[2J", "tag", "größe\n\u202e\xff", "loss", 1.0/3, "why", "too long")
	// Output: warning: skipped \x1b[2J dataset=dev first.tag=größe\n\u202e\xff first.loss=0.333333 first.why="too long"
}

func TestUnits(t *testing.T) {
	got := fmt.Sprint([]string{Count(999), Count(-123456), Count(1234567), Bytes(999), Bytes(999_600), Bytes(25_640_000)})
	if want := "[999 -123,456 1,234,567 999 B 1 MB 25.6 MB]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestExitStatus(t *testing.T) {
	failing := func(err error) func(context.Context) error { return func(context.Context) error { return err } }
	const help = "See \"tool --help\".\n"
	for name, c := range map[string]struct {
		args   string
		run    func(context.Context) error
		status int
		stderr string
	}{
		"done":          {"f", failing(nil), 0, ""},
		"failed":        {"f", failing(errors.New("bad \x1b tag")), 1, "tool: bad \\x1b tag\n"},
		"no argument":   {"", nil, 2, "tool: FILE is missing: write tool FILE\n" + help},
		"mistyped flag": {"f --rnks 2", nil, 2, "tool: unknown flag --rnks: did you mean \"--ranks\"?\n" + help},
		"not a number":  {"f --ranks two", nil, 2, "tool: --ranks wants a whole number, not \"two\"\n" + help},
		"late misuse":   {"f", failing(Usagef("no")), 2, "tool: no\n" + help},
		"closed stdout": {"f", failing(&fs.PathError{Path: os.Stdout.Name(), Err: syscall.EPIPE}), 141, ""},
		"closed socket": {"f", failing(syscall.EPIPE), 1, "tool: broken pipe\n"},
		"peer's signal": {"f", failing(Interrupted{syscall.SIGINT}), 130, ""},
		"signal": {"f", func(ctx context.Context) error {
			err := syscall.Kill(os.Getpid(), syscall.SIGTERM)
			<-ctx.Done()
			return errors.Join(err, ctx.Err())
		}, 143, ""},
		"panic": {
			"f", func(context.Context) error { panic("oops") }, 1,
			"tool: internal error: oops\n  This is a bug: run again with GOPIPE_TRACE=1 and report the output\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			command := &cobra.Command{
				Use: "tool FILE", Args: Args("FILE"),
				RunE: func(command *cobra.Command, _ []string) error { return c.run(command.Context()) },
			}
			command.Flags().Int("ranks", 1, "")
			var stderr strings.Builder
			command.SetErr(&stderr)
			command.SetArgs(append([]string{}, strings.Fields(c.args)...))
			if status := Execute(command); status != c.status || stderr.String() != c.stderr {
				t.Errorf("got %d and %q, want %d and %q", status, &stderr, c.status, c.stderr)
			}
		})
	}
}

func TestBarOffATerminal(t *testing.T) {
	var out strings.Builder
	bar := New(&out).Bar(BarOptions{Label: "train", Unit: "steps", Total: 4000, Done: 1000})
	bar.Note("loss 2")
	for _, second := range []time.Duration{5, 10, 15} {
		bar.advance(func() { bar.done += 500 }, bar.began.Add(second*time.Second))
	}
	bar.Close()
	if want := "train: 2,000 of 4,000 steps, 20s left, loss 2\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestLinesSurviveABar(t *testing.T) {
	var out strings.Builder
	console := &Console{out: &out, terminal: true}
	t.Setenv("NO_COLOR", "1")
	log := console.Logger()
	for _, total := range []int64{2, 0} {
		bar := console.Bar(BarOptions{Label: "train", Unit: "steps", Total: total})
		bar.Set(2)
		log.Warn("during")
		bar.Close()
		bar.Close()
		log.Warn("after")
	}
	for _, line := range []string{"warning: during\n", "warning: after\n"} {
		if n := strings.Count(out.String(), line); n != 2 {
			t.Errorf("%q is %d times in %q", line, n, &out)
		}
	}
}
