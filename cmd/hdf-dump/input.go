package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gopipe/gopipe"
	"github.com/gopipe/gopipe/internal/config"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sharding"
	"github.com/gopipe/gopipe/sources"
)

// input is what is to be dumped.
type input struct {
	dataset     *pipe.Dataset
	job         sharding.Job
	rank, epoch int
	// whole means that no example is skipped while it is read, so that positions follow from the plan.
	whole bool
	close func() error
}

func (r *request) open(ctx context.Context, log *slog.Logger) (*input, error) {
	first := r.sources[0]
	_, err := os.Stat(first)
	exists := err == nil
	isPipeline := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(first)))
	isDict := !exists && datasetString.MatchString(first)
	switch {
	case len(r.sources) > 1 && (isPipeline || isDict):
		return nil, console.Usagef("a pipeline file or a RETURNN dataset names all its data: give it as the only SOURCE")
	case isPipeline:
		return r.openPipeline(ctx, log)
	case r.dataset != "":
		return nil, console.Usagef("--dataset applies to a pipeline file, which ends in .yaml: remove it")
	case isPythonConfig(first):
		return nil, fmt.Errorf("%s is a RETURNN config, and hdf-dump runs no Python: give its dataset as SOURCE instead,\n"+
			"as in \"{'class': 'HDFDataset', 'files': ['a.hdf']}\", or a pipeline file with `data: {train: {source: FILE}}`", first)
	case isDict:
		described, err := parseDataset(first)
		if err != nil {
			return nil, err
		}
		return r.openDescribed(ctx, described, log)
	case !exists && len(r.sources) == 1 && strings.Contains(first, ","):
		return r.openDescribed(ctx, &description{files: strings.FieldsFunc(first, func(c rune) bool { return c == ',' })}, log)
	default:
		return r.openDescribed(ctx, &description{files: r.sources}, log)
	}
}

func isPythonConfig(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return strings.HasPrefix(path, "config:")
	}
	if extension := filepath.Ext(path); extension == ".py" || extension == ".config" {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 2))
	return bytes.Equal(head, []byte("#!"))
}

func (r *request) openPipeline(ctx context.Context, log *slog.Logger) (*input, error) {
	if !reflect.ValueOf(r.read).IsZero() {
		return nil, console.Usagef("a pipeline file says how its data is read: change that with --set data.NAME.source=...")
	}
	pipeline, err := gopipe.Load(r.sources[0], r.sets...)
	if err != nil {
		return nil, err
	}
	pipeline.Log = log
	name := r.dataset
	if names := pipeline.Datasets(); name == "" && len(names) == 1 {
		name = names[0]
	} else if name == "" {
		if name = gopipe.TrainingData; !slices.Contains(names, name) {
			return nil, console.Usagef("%s has the datasets %s: choose one with --dataset", r.sources[0], strings.Join(names, ", "))
		}
	}
	dataset, err := pipeline.Dataset(ctx, name)
	if err != nil {
		return nil, errors.Join(err, pipeline.Close())
	}
	return &input{dataset: dataset, job: pipeline.Job(1), epoch: r.epoch, close: pipeline.Close}, nil
}

func (r *request) openDescribed(ctx context.Context, d *description, log *slog.Logger) (*input, error) {
	spec := sources.Spec{Path: d.files, Options: r.read}
	var keys config.Node
	for _, set := range r.sets {
		var err error
		if keys, err = keys.Set(set); err != nil {
			return nil, console.Usagef("%w", err)
		}
	}
	if err := keys.Decode(&spec); err != nil {
		return nil, console.Usagef("%w", err)
	}
	spec.Log = log
	source, err := spec.Open(ctx, "")
	if err != nil {
		return nil, err
	}
	// A conversion keeps what it finds, NaN and stray labels included.
	options := pipe.DatasetOptions{Name: "source", Map: d.stages, Plan: d.plan, Invalid: pipe.Keep, Log: log}
	options.Plan.Batch = boundedBatches(source.Fields())
	dataset, err := pipe.NewDataset(ctx, source, options)
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	seed, epoch := d.seedAndEpoch(r.epoch)
	return &input{dataset: dataset, job: sharding.Job{Seed: seed, Ranks: d.shards}, rank: d.shard, epoch: epoch, whole: true, close: dataset.Close}, nil
}

// boundedBatches keeps each field of a batch to about a megabyte.
func boundedBatches(fields []pipe.Field) sharding.Limits {
	const columnBytes, mostExamples, leastStepBytes = 1 << 20, 1024, 4
	limits := sharding.Limits{MaxSeqs: mostExamples, FieldTokens: map[string]int{}}
	for _, field := range fields {
		steps := max(columnBytes/max(field.StepSize()*field.Type.Size(), leastStepBytes), 1)
		if field.Sequence {
			limits.FieldTokens[field.Name] = steps
		} else {
			limits.MaxSeqs = min(limits.MaxSeqs, steps)
		}
	}
	return limits
}
