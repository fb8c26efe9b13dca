package collective

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"
)

// Options says how this process joins its job.
type Options struct {
	// Ranks is the number of ranks in this process; 0 means 1.
	Ranks int
	// Timeout is how long a rank may keep the others waiting; 0 means DefaultTimeout.
	Timeout time.Duration
	// Dir is a folder that all processes share, such as the output folder.
	Dir string
	// Log receives warnings; nil discards them.
	Log *slog.Logger
}

// Launched reports whether a launcher's variables are present.
func Launched() bool {
	return os.Getenv("WORLD_SIZE") != "" || os.Getenv("OMPI_COMM_WORLD_SIZE") != "" || os.Getenv("PMI_SIZE") != ""
}

// Join connects this process to the others that its launcher started. Without one, it is the whole job.
func Join(_ context.Context, options Options) (*Job, error) {
	if Launched() {
		return nil, errors.New("this build runs in one process only: start it without a launcher")
	}
	return Local(options.Ranks, options.Timeout), nil
}
