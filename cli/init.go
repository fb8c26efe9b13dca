package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gopipe/gopipe/cli/internal/scaffold"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/internal/suggest"
)

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init EXAMPLE DIR",
		Short: "Write an example's pipeline file and data to a folder",
		Long: `Write an example, from inside this program, as DIR/pipeline.yaml with its data. Nothing is overwritten.

The example g2p is a Transformer that learns to pronounce English words from CMUdict.`,
		Example:   `  gopipe init g2p demo`,
		Args:      console.Args("EXAMPLE", "DIR"),
		ValidArgs: scaffold.Names(),
		RunE: func(command *cobra.Command, args []string) error {
			return initExample(command.Context(), args[0], args[1])
		},
	}
}

func initExample(ctx context.Context, name, dir string) error {
	if !slices.Contains(scaffold.Names(), name) {
		return console.Usagef("unknown example %q: %s", name, suggest.Fix(name, scaffold.Names()))
	}
	if dir == "" {
		return console.Usagef("DIR is empty: name a folder, or . for this one")
	}
	written, err := scaffold.Write(ctx, name, dir)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Wrote %s to %s. To train:\n  gopipe run %s\n", strings.Join(written, ", "),
		console.Escape(dir), console.Escape(shellWord(filepath.Join(dir, scaffold.PipelineFile))))
	return nil
}

// shellWord quotes text if a shell would split or expand it.
func shellWord(text string) string {
	if !strings.ContainsAny(text, " \"'\\$`*?[]{}()<>|&;#~!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
