package console

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gopipe/gopipe/internal/suggest"
)

type usageError struct{ error }

// Usagef returns an error in the command line, for which the exit status is 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Args requires one argument for each of names. A last name that ends in "..." takes one or more.
func Args(names ...string) cobra.PositionalArgs {
	open := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
	return func(command *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(command.UseLine(), " [flags]")
		switch {
		case len(args) < len(names):
			return Usagef("%s is missing: write %s", strings.TrimSuffix(names[len(args)], "..."), usage)
		case len(args) > len(names) && !open:
			return Usagef("unexpected argument %q: write %s", args[len(names)], usage)
		}
		return nil
	}
}

func explainFlag(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var known []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		name := "--" + unknown.GetSpecifiedName()
		if letters := unknown.GetSpecifiedShortnames(); letters != "" {
			name = "-" + letters
		}
		return Usagef("unknown flag %s: %s", name, suggest.Fix(name, known))
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		if strings.Contains(flag.Value.Type(), "int") {
			return Usagef("--%s wants a whole number, not %q", flag.Name, invalid.GetValue())
		}
	}
	return usageError{err}
}
