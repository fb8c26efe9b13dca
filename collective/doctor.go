package collective

import (
	"fmt"
	"io"
	"os"

	"github.com/gopipe/gopipe/collective/internal/launch"
)

// Doctor writes one line on the launcher and one on MPI, without joining a job or starting MPI.
// It returns an error for settings with which Join would fail.
func Doctor(w io.Writer) error {
	place, err := launch.Detect(os.Getenv)
	switch {
	case err != nil:
		return err
	case place.Launcher == "":
		fmt.Fprintln(w, "launcher: none; ranks run in this process")
	default:
		fmt.Fprintf(w, "launcher: process %d of %d, %s\n", place.Process, place.Processes, origin(place))
	}
	setting := os.Getenv("GOPIPE_MPI")
	if setting == "off" {
		fmt.Fprintln(w, "MPI: off, by GOPIPE_MPI; processes talk over TCP")
		return nil
	}
	library, err := loadMPI(place.Launcher, setting)
	if err != nil && setting == "" && !place.StartedByMPI() {
		library, err = loadMPI(launch.MPICH, "")
	}
	if err == nil {
		fmt.Fprintf(w, "MPI: %s (%s)\n", library.Version, library.Path)
		return checkFamily(place, library)
	}
	if setting == "" {
		fmt.Fprintln(w, "MPI: no library found; processes talk over TCP (install Open MPI or MPICH, or set GOPIPE_MPI to a libmpi)")
		err = nil
	}
	return err
}
