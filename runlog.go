package gopipe

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gopipe/gopipe/internal/console"
)

func fileLog(path string) *slog.Logger {
	return slog.New(console.NewHandler(appender(path), console.HandlerOptions{Time: true}))
}

// rankLog writes to a rank's log file, and on rank 0 to the terminal too.
func rankLog(terminal, file *slog.Logger, rank int) *slog.Logger {
	if rank != 0 {
		return file
	}
	return slog.New(slog.NewMultiHandler(file.Handler(), terminal.Handler()))
}

// appender opens its file for each write, since datasets log rarely and outlive the run.
type appender string

func (path appender) Write(line []byte) (int, error) {
	if err := os.MkdirAll(filepath.Dir(string(path)), 0o777); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(string(path), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, cmp.Or(err, file.Close())
}
