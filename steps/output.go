package steps

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/gopipe/gopipe/internal/atomicfile"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/steps/internal/history"
)

// output is a rank's files in the output folder. Only rank 0 holds the lock and metrics.jsonl.
type output struct {
	dir string
	// log is fileLog and, on rank 0, the terminal.
	log, fileLog *slog.Logger
	logFile      *os.File
	lock         *flock.Flock
	lockErr      error
	metrics      *os.File
	// views are told of each new record.
	views []func(history.Record)
}

func openOutput(c *Config, rank, ranks int) (*output, error) {
	o := &output{dir: c.Output}
	if err := o.open(rank, ranks); err != nil {
		o.close()
		return nil, err
	}
	handler := console.NewHandler(o.logFile, console.HandlerOptions{Time: true})
	o.fileLog = slog.New(handler)
	if o.log = o.fileLog; rank == 0 && c.Log != nil {
		o.log = slog.New(slog.NewMultiHandler(handler, c.Log.Handler()))
	}
	if o.lockErr != nil {
		o.log.Warn(fmt.Sprintf("cannot lock %s (%v): take care that no second run writes to it", o.dir, o.lockErr))
	}
	return o, nil
}

// terminalOutput has no files.
func terminalOutput(c *Config, rank int) *output {
	if rank == 0 && c.Log != nil {
		return &output{log: c.Log}
	}
	return &output{log: slog.New(slog.DiscardHandler)}
}

func (o *output) open(rank, ranks int) (err error) {
	const appending = os.O_CREATE | os.O_APPEND | os.O_RDWR
	if err := os.MkdirAll(o.dir, 0o777); err != nil {
		return fmt.Errorf("cannot make the output folder: %w: choose another with --output", err)
	}
	if rank == 0 {
		o.lock = flock.New(filepath.Join(o.dir, ".lock"))
		// An error means a file system without locks, on which the run may still go ahead.
		var locked bool
		if locked, o.lockErr = o.lock.TryLock(); !locked && o.lockErr == nil {
			return fmt.Errorf("another run is using the output folder %s: wait for it, or choose another with --output", o.dir)
		}
		path := filepath.Join(o.dir, "metrics.jsonl")
		if o.metrics, err = os.OpenFile(path, appending, 0o666); err != nil {
			return atomicfile.Explain(path, err)
		}
	}
	path := console.LogFile(o.dir, rank, ranks)
	o.logFile, err = os.OpenFile(path, appending, 0o666)
	return atomicfile.Explain(path, err)
}

// record appends a line to metrics.jsonl: the kind, then the members of a struct or map.
func (o *output) record(kind string, members any) error {
	if o.metrics == nil {
		return nil
	}
	object, err := json.Marshal(members)
	if err != nil {
		return err
	}
	line := fmt.Appendf(nil, "{\"kind\":%q,%s\n", kind, object[1:])
	if _, err := o.metrics.Write(line); err != nil || len(o.views) == 0 {
		return atomicfile.Explain(o.metrics.Name(), err)
	}
	if record, ok := history.Parse(line); ok {
		for _, show := range o.views {
			show(record)
		}
	}
	return nil
}

func (o *output) metricsSize() (int64, error) {
	info, err := o.metrics.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// restartMetrics empties metrics.jsonl for a run from step 1. What an earlier run left there is all
// that remains of it, and so moves to a file of its own.
func (o *output) restartMetrics() error {
	path := o.metrics.Name()
	text, err := os.ReadFile(path)
	if err != nil || len(text) == 0 {
		return err
	}
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.old-%d", path, n)
		if _, err := os.Lstat(aside); err == nil {
			continue
		}
		if err := atomicfile.WriteFile(aside, text); err != nil {
			return err
		}
		o.log.Info("there is no checkpoint, so training starts afresh; the earlier metrics are now " + aside)
		return atomicfile.Explain(path, o.metrics.Truncate(0))
	}
}

// cutMetrics removes what metrics.jsonl gained after the checkpoint of step, when it had size bytes.
// The step is checked as well, in case the file was edited.
func (o *output) cutMetrics(step int, size int64) error {
	text, err := os.ReadFile(o.metrics.Name())
	if err != nil {
		return err
	}
	kept := int64(0)
	for line := range bytes.Lines(text) {
		var record struct{ Step int }
		_ = json.Unmarshal(line, &record) // a line that is not ours stays
		if kept >= size || record.Step > step || !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		kept += int64(len(line))
	}
	return atomicfile.Explain(o.metrics.Name(), o.metrics.Truncate(kept))
}

func (o *output) close() {
	_, _ = o.logFile.Close(), o.metrics.Close()
	if o.lock != nil {
		_ = o.lock.Unlock()
	}
}
