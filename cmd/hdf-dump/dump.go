package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gopipe/gopipe/hdf"
	"github.com/gopipe/gopipe/internal/console"
	"github.com/gopipe/gopipe/pipe"
)

func (r *request) run(ctx context.Context, results io.Writer, terminal *console.Console) (err error) {
	began := time.Now()
	in, err := r.open(ctx, terminal.Logger())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.close()) }()
	epoch, err := in.dataset.Epoch(ctx, in.job, in.rank, in.epoch)
	if err != nil {
		return err
	}
	sink, err := hdf.Create(r.target, in.dataset.Fields(), r.write)
	if err != nil {
		return err
	}
	defer sink.Close()

	planned := int64(epoch.Examples())
	bar := terminal.Bar(console.BarOptions{Label: "writing", Unit: "sequences", Total: min(planned-1, r.last) + 1 - r.first})
	defer bar.Close()
	c := copier{first: r.first, last: r.last, sink: sink, bar: bar}
	if err := c.copyEpoch(ctx, in, epoch); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.position == 0:
		return fmt.Errorf("epoch %d of the source is empty, so %s was not written: check the source and its filters", r.epoch, r.target)
	case c.written == 0:
		return fmt.Errorf("--start_seq is %d, but the epoch has only %d sequences, so %s was not written: they count from 0", r.first, c.position, r.target)
	}
	bar.Note("finishing the file")
	if err := sink.Commit(); err != nil {
		return err
	}
	bar.Close()
	return r.report(results, c.written, in.dataset, time.Since(began))
}

func (r *request) report(results io.Writer, written int64, dataset *pipe.Dataset, took time.Duration) error {
	info, err := os.Stat(r.target)
	if err != nil {
		return err
	}
	// Plain digits, for scripts to read.
	count := fmt.Sprintf("%d of %d sequences", written, dataset.SourceLen())
	if dataset.SourceLen() < 0 {
		count = fmt.Sprintf("%d sequences of a stream", written)
	}
	_, err = fmt.Fprintf(results, "wrote %s to %s (%s, %.1f s)\n", count, console.Escape(r.target), console.Bytes(info.Size()), took.Seconds())
	return err
}

// copier writes the sequences at the positions first to last of an epoch.
type copier struct {
	first, last       int64
	position, written int64
	sink              pipe.Sink
	bar               *console.Bar
}

func (c *copier) copyEpoch(ctx context.Context, in *input, epoch *pipe.Epoch) error {
	consumed := 0
	if in.whole && c.first > 0 && epoch.Steps() >= 0 {
		steps, err := c.seek(ctx, epoch)
		if err != nil {
			return err
		}
		consumed = steps * max(in.job.Ranks, 1)
	}
	for share, err := range epoch.Shares(ctx, consumed) {
		if err != nil {
			return err
		}
		for _, batch := range share.Batches {
			if err := c.copyBatch(ctx, batch); err != nil {
				return err
			}
		}
		if share.Release(); c.position > c.last {
			break
		}
	}
	return nil
}

// seek passes the steps that end before the first position without reading their fields, and counts them.
func (c *copier) seek(ctx context.Context, epoch *pipe.Epoch) (steps int, err error) {
	for share, err := range epoch.Outline(ctx) {
		if err != nil {
			return 0, err
		}
		end := c.position
		for _, batch := range share.Batches {
			end += int64(batch.Len())
		}
		if share.Release(); end > c.first {
			break
		}
		c.position, steps = end, steps+1
	}
	return steps, nil
}

func (c *copier) copyBatch(ctx context.Context, batch *pipe.Batch) error {
	n := int64(batch.Len())
	from, to := max(c.first-c.position, 0), min(c.last-c.position, n-1)+1
	c.position += n
	if from >= to {
		return nil
	}
	if to-from < n {
		batch = cut(batch, int(from), int(to))
	}
	c.written += to - from
	c.bar.Set(c.written)
	return c.sink.Write(ctx, batch)
}

// cut returns a copy of the rows from up to to.
func cut(whole *pipe.Batch, from, to int) *pipe.Batch {
	var fields []pipe.Field
	for i := range whole.Columns {
		fields = append(fields, whole.Columns[i].Field)
	}
	part := new(pipe.Batch)
	part.Reset(fields, whole.IDs[from:to])
	for row := from; row < to; row++ {
		part.Tags.Append(whole.Tags.Bytes(row))
	}
	for i := range part.Columns {
		src, dst := &whole.Columns[i], &part.Columns[i]
		copy(dst.Lengths, src.Lengths[from:to])
		dst.Layout()
		for row, steps := range dst.Lengths {
			if dst.Type != pipe.String {
				copy(dst.Row(row), src.Row(from+row))
				continue
			}
			for j := range int(steps) * dst.StepSize() {
				dst.Text.Append(src.TextAt(from+row, j))
			}
		}
		for _, null := range src.Nulls {
			if from <= null.Row && null.Row < to {
				dst.Nulls = append(dst.Nulls, pipe.Null{Row: null.Row - from, Value: null.Value})
			}
		}
	}
	return part
}
