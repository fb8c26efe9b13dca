package collective

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"

	"github.com/gopipe/gopipe/collective/internal/launch"
	"github.com/gopipe/gopipe/collective/internal/mpi"
)

// startMPI returns nil where the job does without. setting is GOPIPE_MPI: "off", a library, or empty.
func startMPI(ctx context.Context, place launch.Place, setting string, log *slog.Logger) (*mpi.World, error) {
	if setting == "off" || setting == "" && !place.StartedByMPI() {
		return nil, nil
	}
	library, err := loadMPI(place.Launcher, setting)
	switch {
	case err != nil && setting != "":
		return nil, err
	case err != nil:
		log.Warn("found no MPI library, so collectives go over TCP: set GOPIPE_MPI to the path of the launcher's libmpi", "error", err)
		return nil, nil
	}
	if err := checkFamily(place, library); err != nil {
		return nil, err
	}
	if all := mpi.LauncherProcessors(); place.Launcher == launch.OpenMPI && place.Process == 0 && runtime.NumCPU()*place.LocalProcesses < all {
		log.Warn(fmt.Sprintf("mpirun has bound this process to %d of %d processors: give it --bind-to none to use them all", runtime.NumCPU(), all))
	}
	return library.Start(ctx, place.Process, place.Processes)
}

func loadMPI(family, setting string) (*mpi.Library, error) {
	if setting == "" {
		return mpi.Find(family)
	}
	library, err := mpi.Load(setting)
	if err != nil {
		return nil, fmt.Errorf("GOPIPE_MPI: %w: set it to the path of a libmpi, or to off", err)
	}
	return library, nil
}

func checkFamily(place launch.Place, library *mpi.Library) error {
	if place.StartedByMPI() && library.Family != place.Launcher {
		return fmt.Errorf("%s started this job, but %s is %s, which would run each process alone: set GOPIPE_MPI to the launcher's own libmpi",
			place.Launcher, library.Path, library.Version)
	}
	return nil
}
