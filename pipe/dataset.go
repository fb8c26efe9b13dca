package pipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/sharding"
)

// DatasetOptions says what a dataset makes of its source. The zero value gives the examples as stored.
type DatasetOptions struct {
	// Name appears in errors and in the log.
	Name string          `yaml:"-"`
	Map  []Stage         `yaml:"-"`
	Plan sharding.Config `yaml:",inline"`
	// Training marks the data that vocabularies and statistics are built from, and that is augmented.
	// Open it before the datasets that share them.
	Training bool    `yaml:"-"`
	Invalid  Invalid `yaml:"invalid"`
	// Optional describes fields that the source may lack, such as targets. Stages bind to them as
	// usual, but a final field that needs an absent one is an *AbsentError.
	Optional []Field `yaml:"-"`
	// FirstRow is the number that messages give the first row of an indexed source that continues another.
	FirstRow int64 `yaml:"-"`
	// Window is the number of examples that are ordered together where the source is a Scanner (default 10,000).
	Window int `yaml:"window"`
	// Workers read for each rank (default: one a core, up to 8), at most Prefetch steps ahead
	// (default: two more than Workers). Neither changes any batch.
	Workers  int `yaml:"workers"`
	Prefetch int `yaml:"prefetch"`
	// CacheDir, if set, keeps the results of slow indexing passes over an Identified source.
	CacheDir string       `yaml:"-"`
	Log      *slog.Logger `yaml:"-"`
}

// mostAhead bounds workers and prefetched steps, each of which costs memory before any data is read.
const mostAhead = 4096

func (o *DatasetOptions) complete() error {
	if o.Window < 0 || o.Workers < 0 || o.Prefetch < 0 || o.Workers > mostAhead || o.Prefetch > mostAhead {
		return fmt.Errorf("window is %d, workers %d and prefetch %d: give positive numbers, the last two up to %d", o.Window, o.Workers, o.Prefetch, mostAhead)
	}
	o.Invalid, o.Window = cmp.Or(o.Invalid, Refuse), cmp.Or(o.Window, 10_000)
	o.Workers = cmp.Or(o.Workers, min(runtime.GOMAXPROCS(0), 8))
	o.Prefetch = cmp.Or(o.Prefetch, o.Workers+2)
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if known := []string{string(Refuse), string(Skip), string(Keep)}; !slices.Contains(known, string(o.Invalid)) {
		return fmt.Errorf("unknown invalid: %q: %s", o.Invalid, suggest.Fix(string(o.Invalid), known))
	}
	return o.Plan.Validate()
}

func (o *DatasetOptions) logf(level slog.Level, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if o.Name != "" {
		message = o.Name + ": " + message
	}
	o.Log.Log(context.Background(), level, message)
}

// Dataset is a source with its stages and its index. It is safe for concurrent use: ranks in one process share it.
type Dataset struct {
	options DatasetOptions
	view    *View
	fields  []Field
	// index is nil, and len -1, for a Scanner.
	index *sharding.Index
	len   int

	fingerprint func() string

	planning sync.Mutex
	latest   *epochPlan
	// largest comes from the first epoch of training data that is read.
	largest   *extent
	surveying sync.Once

	shares     freeList[Share]
	batches    freeList[lentBatch]
	workspaces freeList[workspace]
}

// NewDataset binds the stages and builds the index. Unless it fails, the dataset owns source.
func NewDataset(ctx context.Context, source Source, options DatasetOptions) (*Dataset, error) {
	d := &Dataset{options: options, len: -1}
	d.fingerprint = sync.OnceValue(d.computeFingerprint)
	if err := d.open(ctx, source); err != nil {
		return nil, d.named(err)
	}
	return d, nil
}

func (d *Dataset) open(ctx context.Context, source Source) (err error) {
	defer recoverInto(&err)
	if err := d.options.complete(); err != nil {
		return err
	}
	if _, scans := source.(Scanner); source.Len() < 0 && !scans {
		return errors.New("the source has no length and is no Scanner")
	}
	if source.Len() > sharding.MaxEntries {
		return fmt.Errorf("the source has %d examples, above the limit of %d: split it", source.Len(), sharding.MaxEntries)
	}
	v := newView(source, &d.options)
	for i, stage := range d.options.Map {
		v.stage = i
		if err := stage.Bind(ctx, v); err != nil {
			return &StageError{Index: i, Err: err}
		}
	}
	if err := v.requirePresent(v.fields...); err != nil {
		return err
	}
	d.view, d.fields = v, v.Fields()
	if v.table == nil {
		return d.checkWindowed()
	}
	if d.index, err = v.table.index(ctx, v.fields, v.subset); err != nil {
		return err
	}
	d.len = v.table.number()
	switch {
	case v.subset == (sharding.Subset{}):
	case d.index.Parts == nil:
		v.Logf(slog.LevelInfo, "each pass takes a random %d of %d examples", v.subset.Size(v.table.included()), v.table.included())
	case v.subset.Count > 0:
		v.Logf(slog.LevelInfo, "each pass takes at most %d random examples of the mix", v.subset.Count)
	default:
		v.Logf(slog.LevelInfo, "each pass takes a random %g%% of the mix", 100*v.subset.Fraction)
	}
	return d.options.Plan.Check(d.index)
}

func (d *Dataset) named(err error) error {
	if d.options.Name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", d.options.Name, err)
}

// Name returns the name that the dataset was given.
func (d *Dataset) Name() string { return d.options.Name }

// Fields describes the examples after all stages. The caller must not change the result.
func (d *Dataset) Fields() []Field { return d.fields }

// Len returns the number of examples after filters and chunking, or -1 for a stream without an index.
// A batch's IDs number them from 0, in source order.
func (d *Dataset) Len() int { return d.len }

// SourceFields describes the examples before any stage. The caller must not change the result.
func (d *Dataset) SourceFields() []Field { return d.view.source.Fields() }

// SourceLen returns the number of examples in the source, or -1 for a stream without an index.
func (d *Dataset) SourceLen() int { return d.view.source.Len() }

// Shard returns the shard mode, never the empty one.
func (d *Dataset) Shard() sharding.Mode { return d.options.Plan.Mode() }

// Close closes the source. No stream of shares may be running.
func (d *Dataset) Close() error { return d.view.source.Close() }
