package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/sources"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show what this machine offers, and check a GPU's kernels",
		Long: `Show what gopipe finds: CPU kernels, file formats, CUDA, NCCL, MPI and the launcher.
On a GPU, compare every kernel with the CPU's. The exit status is 1 only if a device computes wrongly or cannot be checked.`,
		Example: `  gopipe doctor
  srun gopipe doctor`,
		Args: console.Args(),
		RunE: reading(doctor),
	}
}

func doctor(ctx context.Context, in invocation) error {
	fmt.Fprintln(in.out, "gopipe:", console.Version())
	for _, format := range sources.Formats() {
		version := "built in"
		if format.Version != nil {
			version = format.Version()
		}
		fmt.Fprintf(in.out, "format %s: %s\n", format.Name, version)
	}
	var faults []error
	for _, driver := range device.Drivers() {
		faults = append(faults, driver.Doctor(ctx, in.out))
	}
	return errors.Join(append(faults, collective.Doctor(in.out))...)
}
