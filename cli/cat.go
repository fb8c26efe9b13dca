package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/gopipe/gopipe/cli/internal/jsonl"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/pipe"
)

func catCommand() *cobra.Command {
	var (
		source sourceFlags
		limit  int
	)
	command := &cobra.Command{
		Use:   "cat SOURCE...",
		Short: "Print examples as JSON lines",
		Long: `Print each example as a line of JSON: {"tag": "...", "fields": {...}}.

SOURCE is a file, a glob, a folder, or - for standard input. A pipeline file gives
the first epoch of a dataset, after its map stages.`,
		Example: `  gopipe cat demo/train.hdf --limit 3
  gopipe cat 'parts/*.parquet' --tag id`,
		Args: console.Args("SOURCE..."),
	}
	source.register(command)
	command.Flags().IntVar(&limit, "limit", 0, "stop after `N` examples")
	command.RunE = reading(func(ctx context.Context, in invocation) error {
		if limit < 0 {
			return console.Usagef("--limit is %d: give 0 or more", limit)
		}
		if !command.Flags().Changed("limit") {
			limit = -1
		}
		return cat(ctx, in, &source, limit)
	})
	return command
}

// cat prints limit examples, or all if it is negative.
func cat(ctx context.Context, in invocation, source *sourceFlags, limit int) error {
	examples, err := source.open(ctx, in, limit)
	if err != nil {
		return err
	}
	defer examples.Close()
	if limit == 0 {
		return nil
	}
	var line []byte
	err = examples.each(func(batch *pipe.Batch) error {
		for row := range batch.Len() {
			line = jsonl.AppendExample(line[:0], batch, row)
			if _, err := in.out.Write(line); err != nil {
				return err
			}
			if limit--; limit == 0 {
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
