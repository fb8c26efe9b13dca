package gopipe

import (
	"cmp"
	"context"
	"os"

	"github.com/gopipe/gopipe/collective"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/steps"
)

// RunOptions holds what a run needs beyond its file. The zero value uses the machine as well as it can.
type RunOptions struct {
	// Ranks is the number of ranks in this process; 0 means one under a launcher, and else as many as help.
	Ranks int
	// Threads is each rank's; 0 shares the cores among the ranks.
	Threads int
	// Device is "cpu", "cuda", or "auto" or empty for a GPU if there is one.
	Device string
	// Output replaces the file's output folder.
	Output string
	// StopAfter and Stop end the run early with a checkpoint, as in steps.Config.
	StopAfter int
	Stop      <-chan os.Signal
	// Profile times each node, as in steps.Config.
	Profile bool
	// Extensions and ReduceHook are the program's own additions to the run.
	Extensions []steps.Extension
	ReduceHook collective.ReduceHook
}

// Run trains the file's graph, or resumes that. It joins the job of the launcher that started this
// process, if one did. Rank 0 logs to the pipeline's Log.
func (p *Pipeline) Run(ctx context.Context, options RunOptions) (result *steps.Result, err error) {
	if err := p.requireGraph(); err != nil {
		return nil, err
	}
	if options.Output == "" && p.training.Output == "" {
		return nil, p.root.Errorf("there is no folder for the results: add `output: run`, or give --output")
	}
	output := cmp.Or(options.Output, p.resolve(p.training.Output))
	placed, err := place(options, p.training.Train)
	if err != nil {
		return nil, err
	}
	starting, stop := watchStart(ctx, options.Stop)
	job, err := collective.Join(starting, collective.Options{Ranks: placed.ranks, Timeout: p.training.Train.Timeout, Dir: output, Log: p.Log})
	var config steps.Config
	if err == nil {
		defer func() { err = cmp.Or(err, job.Close()) }()
		config, err = p.prepare(starting, job, output, placed.reason)
	}
	if config.Stop = stop(); err != nil {
		return stoppedEarly(starting, err)
	}
	config.Job, config.Output, config.Device, config.Threads = job, output, placed.device, options.Threads
	config.StopAfter, config.Train.Sync.Hook = options.StopAfter, options.ReduceHook
	config.Extensions = append(config.Extensions, options.Extensions...)
	config.Log, config.Profile = p.Log, options.Profile
	result, err = steps.Run(ctx, config)
	return result, p.placeRunError(err)
}

// prepare opens the data while the other processes know that this one is busy, or why it has failed.
func (p *Pipeline) prepare(ctx context.Context, job *collective.Job, output, reason string) (config steps.Config, err error) {
	first := job.Members()[0]
	file := fileLog(console.LogFile(output, first.Rank, job.Size()))
	defer console.LogFailure(first.Control.Context(), func(cause error) { file.Error(cause.Error()) })()
	defer first.Control.Busy("opening the data")()
	defer func() {
		if cause := context.Cause(first.Control.Context()); cause != nil {
			err = cause
		} else if err != nil {
			first.Control.Abort(err)
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(first.Control.Context(), cancel)()

	terminal := p.Log
	defer func() { p.Log = terminal }()
	p.Log = rankLog(terminal, file, first.Rank)
	if reason != "" {
		p.Log.Info(reason)
	}
	if config, err = p.Training(ctx); err != nil {
		return config, err
	}
	return config, p.root.Get("train").Wrap(config.Train.CheckData(config.Data, job.Size()))
}
