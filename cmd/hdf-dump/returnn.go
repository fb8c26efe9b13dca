package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/cmd/hdf-dump/internal/pyliteral"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/pipe/stage"
	"github.com/gopipe/gopipe/sharding"
)

// datasetString matches RETURNN's ways to write a dataset: a dict, or CLASS:key=value,...
var datasetString = regexp.MustCompile(`^\s*(?:\{|dict\(|(\w+Dataset|sprint):)`)

// description is a dataset as RETURNN's options give it.
type description struct {
	files  []string
	plan   sharding.Config
	stages []pipe.Stage
	// fixedSeed, if set, takes the place of both the epoch and seedOffset in the order's seed.
	seedOffset    int
	fixedSeed     *int
	shards, shard int
}

// seedAndEpoch returns the seed and epoch that give RETURNN's order and partition for an epoch.
func (d *description) seedAndEpoch(epoch int) (uint64, int) {
	if d.fixedSeed == nil {
		return uint64(d.seedOffset), epoch
	}
	// In the first pass over the data, the order's 32-bit seed is the job's plus one.
	return uint64(uint32(*d.fixedSeed - 1)), (epoch-1)%max(d.plan.PartitionEpoch, 1) + 1
}

// datasetKeys says what each of RETURNN's options does.
var datasetKeys = map[string]func(d *description, value any) error{
	"files":              func(d *description, value any) error { return setStrings(&d.files, value) },
	"seq_ordering":       func(d *description, value any) error { return set(&d.plan.Order, value, "a string") },
	"partition_epoch":    func(d *description, value any) error { return setCount(&d.plan.PartitionEpoch, value) },
	"repeat_epoch":       func(d *description, value any) error { return setCount(&d.plan.RepeatEpoch, value) },
	"random_seed_offset": func(d *description, value any) error { return setCount(&d.seedOffset, value) },
	"_num_shards":        func(d *description, value any) error { return setCount(&d.shards, value) },
	"_shard_index":       func(d *description, value any) error { return setCount(&d.shard, value) },
	"input_stream_name":  func(d *description, value any) error { return set(&d.plan.SortBy, value, "a string") },
	"fixed_random_seed": func(d *description, value any) error {
		d.fixedSeed = new(int)
		return setCount(d.fixedSeed, value)
	},
	"seq_list_filter_file": func(d *description, value any) error {
		var filter stage.Filter
		err := set(&filter.TagsFile, value, "a path")
		d.stages = append(d.stages, filter)
		return err
	},
	"unique_seq_tags": func(d *description, value any) error {
		unique := false
		err := set(&unique, value, "True or False")
		if unique {
			d.stages = append(d.stages, stage.UniqueTags{})
		}
		return err
	},
	"window":                  onlyDefault(int64(1)),
	"shuffle_frames_of_nseqs": onlyDefault(int64(0)),
	"seq_order_seq_lens_file": onlyDefault(nil),
	// These change nothing in what RETURNN's own tool writes.
	"class": ignore, "name": ignore, "use_cache_manager": ignore, "cache_byte_size": ignore, "estimated_num_seqs": ignore,
	"chunking": ignore, "min_chunk_size": ignore, "chunking_variance": ignore, "context_window": ignore,
}

func parseDataset(text string) (*description, error) {
	class := datasetString.FindStringSubmatch(text)[1]
	if class != "" {
		if err := checkClass(class); err != nil {
			return nil, err
		}
		text = "dict(" + text[strings.IndexByte(text, ':')+1:] + ")"
	}
	value, err := pyliteral.Parse(text)
	if err != nil {
		return nil, console.Usagef("cannot read the dataset %.60q: %w: write plain values, since no Python is run", text, err)
	}
	dict := value.(map[string]any)
	if class == "" {
		if err := checkClass(dict["class"]); err != nil {
			return nil, err
		}
	}
	d := new(description)
	for _, key := range slices.Sorted(maps.Keys(dict)) {
		apply := datasetKeys[key]
		if apply == nil {
			return nil, console.Usagef("unknown dataset option %q: %s", key, suggest.Fix(key, slices.Collect(maps.Keys(datasetKeys))))
		}
		if dict[key] == nil {
			continue
		}
		if err := apply(d, dict[key]); err != nil {
			return nil, console.Usagef("the dataset option %q is %v: %w", key, dict[key], err)
		}
	}
	if len(d.files) == 0 {
		return nil, console.Usagef("the dataset names no files: add 'files': ['a.hdf']")
	}
	if d.shards > 1 {
		d.plan.Shard = sharding.Contiguous
	}
	if err := d.plan.Validate(); err != nil {
		return nil, console.Usagef("%w", err)
	}
	return d, nil
}

func checkClass(class any) error {
	switch class {
	case "HDFDataset", "NextGenHDFDataset":
		return nil
	case nil:
		return console.Usagef("the dataset has no class: add 'class': 'HDFDataset'")
	}
	return fmt.Errorf("the dataset class %v needs RETURNN itself; hdf-dump knows HDFDataset and NextGenHDFDataset:\n"+
		"give the data's files as SOURCE, or describe them in a pipeline file with `data: {train: {source: FILE}}`", class)
}

func ignore(*description, any) error { return nil }

func onlyDefault(standard any) func(*description, any) error {
	return func(_ *description, value any) error {
		if value != standard {
			return errors.New("hdf-dump does not offer this option: remove it")
		}
		return nil
	}
}

func set[T any](target *T, value any, kind string) error {
	typed, ok := value.(T)
	if !ok {
		return fmt.Errorf("give %s", kind)
	}
	*target = typed
	return nil
}

func setCount(target *int, value any) error {
	number, ok := value.(int64)
	if !ok || number < 0 || number > math.MaxUint32 {
		return fmt.Errorf("give a whole number from 0 to %d", uint32(math.MaxUint32))
	}
	*target = int(number)
	return nil
}

func setStrings(target *[]string, value any) error {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	*target = make([]string, len(list))
	for i, item := range list {
		if err := set(&(*target)[i], item, "a list of paths"); err != nil {
			return err
		}
	}
	return nil
}
