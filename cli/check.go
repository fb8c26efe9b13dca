package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gopipe/gopipe"
	"github.com/gopipe/gopipe/internal/console"
)

type checkFlags struct {
	sets overrides
	read bool
}

func checkCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a pipeline file, and show its data and graph",
		Long: `Validate a pipeline file: open every dataset, and show its fields and the graph with shapes.
With --read, also read and pad one epoch of every dataset, and report counts, padding and speed.`,
		Example: `  gopipe check demo/pipeline.yaml --read --set data.train.batch.max_tokens=1024`,
		Args:    console.Args("FILE"),
		RunE:    reading(func(ctx context.Context, in invocation) error { return check(ctx, in, &flags) }),
	}
	flags.sets.register(command)
	command.Flags().BoolVar(&flags.read, "read", false, "read and pad one epoch of every dataset")
	return command
}

func check(ctx context.Context, in invocation, flags *checkFlags) error {
	pipeline, err := flags.sets.load(in.args[0], in.terminal)
	if err != nil {
		return err
	}
	defer pipeline.Close()
	for _, name := range pipeline.Datasets() {
		if err := showDataset(ctx, in, pipeline, name); err != nil {
			return err
		}
	}
	if err := showGraph(ctx, in, pipeline); err != nil {
		return err
	}
	if !flags.read {
		return nil
	}
	for _, name := range pipeline.Datasets() {
		if err := checkReading(ctx, in, pipeline, name); err != nil {
			return err
		}
	}
	return nil
}

func showDataset(ctx context.Context, in invocation, pipeline *gopipe.Pipeline, name string) error {
	dataset, err := pipeline.Dataset(ctx, name)
	if err != nil {
		return err
	}
	size := "a stream without an index"
	if dataset.Len() >= 0 {
		size = counted(dataset.Len(), "example", "examples")
	}
	if dataset.Len() != dataset.SourceLen() {
		size += " from " + console.Count(dataset.SourceLen()) + " in the source"
	}
	fmt.Fprintf(in.out, "data %s: %s\n", console.Escape(name), size)
	for _, field := range dataset.Fields() {
		fmt.Fprintf(in.out, "  %s: %s\n", console.Escape(field.Name), describeField(&field))
	}
	return in.out.Flush()
}

func showGraph(ctx context.Context, in invocation, pipeline *gopipe.Pipeline) error {
	if !pipeline.HasGraph() {
		return nil
	}
	config, err := pipeline.Training(ctx)
	if err == nil {
		err = pipeline.CheckFirstBatch(ctx, config)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(in.out)
	if err := config.Graph.Describe(in.out); err != nil {
		return err
	}
	return in.out.Flush()
}
