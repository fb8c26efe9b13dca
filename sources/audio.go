package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
	"github.com/gopipe/gopipe/sources/internal/wav"
)

// headerReaders open files at once, since most of the time goes to waiting for the disk.
const headerReaders = 16

// audio is a list in which one field has become the samples of the WAV files that it names or holds.
type audio struct {
	list pipe.Source
	*recordings
	fields []pipe.Field
}

// recordings is what all projections of an audio source share.
type recordings struct {
	whole pipe.Source
	path  string
	limit Bytes
	// column is the list's field of paths or bytes. It is empty where the tags are the paths.
	column string
	field  pipe.Field

	mu      sync.Mutex
	lengths []int32
	// stamp sums a hash of every file's size and time.
	stamp atomic.Uint64
}

func withAudio(ctx context.Context, list pipe.Source, path string, options Options) (pipe.Source, error) {
	r := &recordings{whole: list, path: path, limit: options.Limits.Sequence, field: pipe.Field{Name: options.Audio, Type: pipe.Float32, Sequence: true}}
	fields := slices.Clone(list.Fields())
	i := slices.IndexFunc(fields, func(f pipe.Field) bool { return f.Name == options.Audio || f.Name == options.Audio+".bytes" })
	switch {
	case options.Audio == options.Tag:
		i, fields = len(fields), append(fields, r.field)
	case i < 0:
		return nil, fmt.Errorf("%s: %w", path, gather.NoColumn("audio", options.Audio, gather.Names(fields)))
	case len(fields[i].Shape) > 0 || fields[i].Type != pipe.String && fields[i].Type != pipe.Uint8:
		return nil, fmt.Errorf("%s: the audio column %q holds %s: name a column of paths, or of the bytes of WAV files", path, fields[i].Name, fields[i].Signature())
	default:
		r.column = fields[i].Name
	}
	if list.Len() > 0 {
		var first pipe.Batch
		if err := project(list, []string{r.column}).Read(ctx, []int64{0}, &first); err != nil {
			return nil, err
		}
		err := r.open(&first, 0, func(_ io.ReaderAt, h wav.Header) error {
			if r.field.SampleRate = h.Rate; h.Channels > 1 {
				r.field.Shape = []int{h.Channels}
			}
			return nil
		}, nil)
		if err != nil {
			return nil, err
		}
	}
	fields[i] = r.field
	return &audio{list, r, fields}, nil
}

// open calls use with the recording in one row of a batch of the list, and stamp, if not nil, with its file's details.
func (r *recordings) open(batch *pipe.Batch, row int, use func(io.ReaderAt, wav.Header) error, stamp func(os.FileInfo)) error {
	name, err := r.locate(batch, row, func(content io.ReaderAt, size int64) error {
		h, err := wav.ReadHeader(content, size)
		switch {
		case err != nil:
			return err
		case r.field.SampleRate != 0 && (h.Rate != r.field.SampleRate || h.Channels != r.field.StepSize()):
			return fmt.Errorf("has %d channels at %d Hz, but the list's first file has %d at %d Hz: convert all to one format", h.Channels, h.Rate, r.field.StepSize(), r.field.SampleRate)
		case h.Frames > math.MaxInt32 || 4*h.Frames*int64(h.Channels) > int64(r.limit):
			return fmt.Errorf("has %d samples, above the limit of %v: cut it up, or raise limits.sequence", h.Frames, r.limit)
		}
		return use(content, h)
	}, stamp)
	if err != nil {
		return fmt.Errorf("%s: example %q: %s %w", r.path, batch.Tags.Bytes(row), name, err)
	}
	return nil
}

// locate calls use with a recording's bytes. Its error continues a sentence that begins with name.
func (r *recordings) locate(batch *pipe.Batch, row int, use func(io.ReaderAt, int64) error, stamp func(os.FileInfo)) (name string, err error) {
	listed := batch.Tags.Bytes(row)
	if name = fmt.Sprintf("the column %q", r.field.Name); r.column != "" {
		column := batch.Column(r.column)
		if listed = nil; column.Type == pipe.Uint8 {
			return name, use(bytes.NewReader(column.Row(row)), int64(column.Lengths[row]))
		} else if column.Lengths[row] == 1 {
			listed = bytes.TrimSpace(column.TextAt(row, 0))
		}
	}
	if len(listed) == 0 {
		return name, errors.New("names no single file: fill it in, or remove the row")
	}
	name = within(filepath.Dir(r.path), string(listed))
	info, err := os.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		return name, errors.New("is not a file: correct the list")
	}
	file, openErr := os.Open(name)
	if err = cmp.Or(openErr, err); err != nil {
		return name, fmt.Errorf("cannot be opened (%w): correct the path, which starts from the list's folder", errors.Unwrap(err))
	}
	defer file.Close()
	if stamp != nil {
		stamp(info)
	}
	return name, use(file, info.Size())
}

// measure reads every header, once.
func (r *recordings) measure(ctx context.Context) ([]int32, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lengths != nil {
		return r.lengths, nil
	}
	lengths := make([]int32, r.whole.Len())
	r.stamp.Store(0)
	err := gather.Each(ctx, project(r.whole, []string{r.column}), func(batch *pipe.Batch) error {
		var group errgroup.Group
		group.SetLimit(headerReaders)
		errs := make([]error, batch.Len())
		for row, id := range batch.IDs {
			group.Go(func() error {
				errs[row] = r.open(batch, row, func(_ io.ReaderAt, h wav.Header) error {
					lengths[id] = int32(h.Frames)
					return nil
				}, func(info os.FileInfo) {
					hash := fnv.New64a()
					fmt.Fprint(hash, id, info.Size(), info.ModTime().UnixNano())
					r.stamp.Add(hash.Sum64())
				})
				return nil
			})
		}
		return cmp.Or(append(errs, group.Wait())...) // the first in the list, whichever was met first
	})
	if err != nil {
		return nil, err
	}
	r.lengths = lengths
	return lengths, nil
}

func (a *audio) Fields() []pipe.Field { return a.fields }
func (a *audio) Len() int             { return a.list.Len() }
func (a *audio) Close() error         { return a.list.Close() }
func (a *audio) Expect(ids []int64)   { expect(a.list, ids) }

// Identity covers the recordings too. Their headers are needed for the lengths anyway.
func (a *audio) Identity() string {
	if _, err := a.measure(context.Background()); err != nil {
		return ""
	}
	return identify(fmt.Sprint("audio ", a.stamp.Load()), a.whole)
}

func (a *audio) Project(names []string) pipe.Source {
	if !slices.Contains(names, a.field.Name) {
		return project(a.whole, names)
	}
	fields := slices.DeleteFunc(slices.Clone(a.fields), func(f pipe.Field) bool { return !slices.Contains(names, f.Name) })
	return &audio{project(a.whole, append(slices.Clone(names), a.column)), a.recordings, fields}
}

func (a *audio) Lengths(ctx context.Context, field string) ([]int32, error) {
	if field == a.field.Name {
		return a.measure(ctx)
	}
	return a.list.Lengths(ctx, field)
}

type audioScratch struct {
	list    pipe.Batch
	headers []wav.Header
	stored  []byte
}

var audioScratches = sync.Pool{New: func() any { return new(audioScratch) }}

func (a *audio) Read(ctx context.Context, ids []int64, dst *pipe.Batch) error {
	s := audioScratches.Get().(*audioScratch)
	defer audioScratches.Put(s)
	if err := a.list.Read(ctx, ids, &s.list); err != nil {
		return err
	}
	dst.Reset(a.fields, ids)
	samples := dst.Column(a.field.Name)
	s.headers, s.stored = s.headers[:0], s.stored[:0]
	for row := range ids {
		err := a.open(&s.list, row, func(content io.ReaderAt, h wav.Header) error {
			start := len(s.stored)
			s.stored = slices.Grow(s.stored, int(h.Bytes()))[:start+int(h.Bytes())]
			if n, err := content.ReadAt(s.stored[start:], h.Start); int64(n) < h.Bytes() {
				return fmt.Errorf("was truncated or became unreadable while it was being read (%w): run again", err)
			}
			s.headers, samples.Lengths[row] = append(s.headers, h), int32(h.Frames)
			return nil
		}, nil)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	samples.Layout()
	stored := s.stored
	for row, h := range s.headers {
		h.Decode(pipe.RowValues[float32](samples, row), stored)
		stored = stored[h.Bytes():]
	}
	dst.Tags, s.list.Tags = s.list.Tags, dst.Tags
	for i := range dst.Columns {
		if to := &dst.Columns[i]; to != samples {
			from := s.list.Column(to.Name)
			*to, *from = *from, *to
		}
	}
	return nil
}
