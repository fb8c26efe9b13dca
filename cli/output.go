package cli

import (
	"bufio"
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/gopipe/gopipe/internal/console"
)

// invocation is what a command that only reads has to work with.
type invocation struct {
	args []string
	// out takes the results. It keeps its first error, so writes to it need no check of their own.
	out      *bufio.Writer
	terminal *console.Console
}

// reading adapts a command that leaves no files behind, and so may stop at once on a signal.
// Results written before a failure still reach stdout.
func reading(run func(context.Context, invocation) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		console.ExitOnSignal(command.Context())
		out := bufio.NewWriterSize(command.OutOrStdout(), 64<<10)
		err := run(command.Context(), invocation{args, out, console.New(command.ErrOrStderr())})
		// A failed write comes first, since a library may have reworded it beyond recognition.
		return cmp.Or(out.Flush(), err)
	}
}
