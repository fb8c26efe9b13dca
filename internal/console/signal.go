package console

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Interrupted is the cause of a command's context ending after a signal. A command that returns it
// exits quietly with 128 plus the signal's number, which is how a rank follows another's signal.
type Interrupted struct{ Signal syscall.Signal }

func (i Interrupted) Error() string { return "stopped by a signal (" + i.Signal.String() + ")" }

// Is makes an interruption count as a cancellation.
func (Interrupted) Is(target error) bool { return target == context.Canceled }

func (i Interrupted) status() int { return 128 + int(i.Signal) }

// echoWindow is how long after a signal another is taken for its echo: a terminal and a launcher
// both pass on one Ctrl-C.
const echoWindow = time.Second

// watchSignals returns a context that the first SIGINT, SIGTERM or SIGHUP ends. A later SIGINT ends the process.
func watchSignals() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals, pipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // Leave nohup in force.
			signal.Notify(signals, s)
		}
	}
	// With this, a write to a closed pipe is an error, and the command cleans up as after any other.
	signal.Notify(pipes, syscall.SIGPIPE)
	go func() {
		var first time.Time
		for s := range signals {
			cause := Interrupted{s.(syscall.Signal)}
			if first.IsZero() {
				first = time.Now()
				cancel(cause)
			} else if s == syscall.SIGINT && time.Since(first) > echoWindow {
				os.Exit(cause.status())
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		signal.Stop(pipes)
		close(signals)
		cancel(nil)
	}
}

// ExitOnSignal ends the process soon after a signal, even if the command is blocked on its output.
// It is for commands that have nothing to save or remove.
func ExitOnSignal(ctx context.Context) {
	context.AfterFunc(ctx, func() {
		if cause, ok := errors.AsType[Interrupted](context.Cause(ctx)); ok {
			time.Sleep(300 * time.Millisecond)
			os.Exit(cause.status())
		}
	})
}
