package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gopipe/gopipe/cli/internal/summary"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/pipe"
)

func infoCommand() *cobra.Command {
	var source sourceFlags
	command := &cobra.Command{
		Use:   "info SOURCE...",
		Short: "Describe a source's fields, lengths and content",
		Long: `Read a whole source and show its fields with their types, ranges and lengths, and checksums
that depend on the content but not on the file's format.

SOURCE is as for cat.`,
		Example: `  gopipe info demo/train.hdf`,
		Args:    console.Args("SOURCE..."),
		RunE:    reading(func(ctx context.Context, in invocation) error { return info(ctx, in, &source) }),
	}
	source.register(command)
	return command
}

func info(ctx context.Context, in invocation, source *sourceFlags) error {
	examples, err := source.open(ctx, in, -1)
	if err != nil {
		return err
	}
	defer examples.Close()
	seen := summary.New(examples.fields)
	bar := in.terminal.Bar(console.BarOptions{Label: "reading", Unit: "examples", Total: int64(examples.count)})
	defer bar.Close()
	err = examples.each(func(batch *pipe.Batch) error {
		seen.Add(batch)
		bar.Set(seen.Examples)
		return nil
	})
	if err != nil {
		return err
	}
	bar.Close()
	fmt.Fprintf(in.out, "examples  %s\nchecksum  %s\n", console.Count(seen.Examples), seen.Checksum())
	for _, field := range seen.Fields {
		printField(in.out, field)
	}
	return nil
}

func printField(out io.Writer, field *summary.Field) {
	fmt.Fprintf(out, "\n%s: %s\n", console.Escape(field.Name), describeField(&field.Field))
	if len(field.Labels) > 0 {
		shown := fmt.Sprintf("%q", field.Labels[:min(len(field.Labels), 8)])
		if shown = shown[1 : len(shown)-1]; len(field.Labels) > 8 {
			shown += " ..."
		}
		fmt.Fprintf(out, "  labels    %s\n", shown)
	}
	if values := field.Range(); values != "" {
		fmt.Fprintf(out, "  values    %s\n", values)
	}
	if field.NonFinite > 0 {
		fmt.Fprintf(out, "  NaN/Inf   %s\n", console.Count(field.NonFinite))
	}
	if field.Missing > 0 {
		fmt.Fprintf(out, "  nulls     %s\n", console.Count(field.Missing))
	}
	fmt.Fprintf(out, "  checksum  %s\n", field.Checksum())
	printLengths(out, field)
}

func describeField(field *pipe.Field) string {
	text := field.Signature()
	if field.Classes > 0 {
		text += ", " + counted(field.Classes, "class", "classes")
	}
	if field.SampleRate > 0 {
		text += fmt.Sprintf(", %d Hz", field.SampleRate)
	}
	return text
}

func counted[T int | int64](n T, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return console.Count(n) + " " + many
}

func printLengths(out io.Writer, field *summary.Field) {
	const mostBins, longestBar = 10, 40
	lengths, unit := field.Lengths()
	bins := lengths.Bins(mostBins)
	if len(bins) == 0 {
		return
	}
	examples, sum := lengths.Totals()
	fmt.Fprintf(out, "  lengths   %d to %d %s, median %d, mean %.1f, %s in all\n", lengths.Percentile(0), lengths.Percentile(100),
		unit, lengths.Percentile(50), float64(sum)/float64(examples), console.Count(sum))
	if len(bins) == 1 {
		return
	}
	var fullest int64
	for _, bin := range bins {
		fullest = max(fullest, bin.Count)
	}
	for _, bin := range bins {
		span := fmt.Sprint(bin.From)
		if bin.To > bin.From {
			span += fmt.Sprint("-", bin.To)
		}
		bar := strings.Repeat("#", int((bin.Count*longestBar+fullest-1)/fullest))
		line := fmt.Sprintf("%15s %*s %s", span, len(console.Count(fullest))+1, console.Count(bin.Count), bar)
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
}
