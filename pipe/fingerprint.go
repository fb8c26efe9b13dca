package pipe

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"
)

// Fingerprint is a hash of the fields, labels, stages, index and plan settings, and of a few examples'
// values, which the first call reads. It does not depend on where the files are. Ranks, and a run and
// its resumption, must have the same one.
func (d *Dataset) Fingerprint() string { return d.fingerprint() }

// Checkpoints hold the result, so what goes into it must not change between releases.
func (d *Dataset) computeFingerprint() string {
	hash := xxh3.New()
	for _, b := range d.view.fields {
		fmt.Fprintf(hash, "%q %s %d %q %q\n", b.Name, b.Signature(), b.Classes, b.Labels, b.node.recipe)
	}
	plan, subset := d.options.Plan, d.view.subset
	fmt.Fprintln(hash, cmp.Or(plan.Order, "default"), plan.SortBy, max(plan.PartitionEpoch, 1), max(plan.RepeatEpoch, 1), plan.Mode(),
		plan.RankShuffle, plan.DropLast, plan.Batch.MaxTokens, plan.Batch.FieldTokens, plan.Batch.MaxSeqs, subset.Count, subset.Fraction)
	if d.index == nil {
		fmt.Fprintln(hash, d.options.Window)
		for _, e := range d.view.edits {
			fmt.Fprintf(hash, "%q\n", e.recipe)
		}
		d.writeStreamSample(hash)
	} else {
		fmt.Fprintln(hash, d.view.table.hash())
		for _, part := range d.index.Parts {
			fmt.Fprintln(hash, part.Len, part.Weight)
		}
		for _, field := range d.index.Fields {
			fmt.Fprintln(hash, hashOf(field.Values))
		}
		d.writeSample(hash)
	}
	return fmt.Sprintf("%016x", hash.Sum64())
}

// writeSample writes the stored values of a few runs of examples. Runs keep the blocks to decode few, and
// stored values, unlike computed ones, are the same on every processor.
func (d *Dataset) writeSample(w io.Writer) {
	const runs, runLength = 4, 4
	t := d.view.table
	r := t.reader(d.view.fields, false)
	var batch Batch
	for run := range runs {
		first := run * max(t.len-runLength, 0) / (runs - 1)
		var ids []int64
		for entry := first; entry < min(first+runLength, t.len); entry++ {
			ids = append(ids, t.example(uint32(entry)))
		}
		// Damage is reported, with its place, when an epoch meets it.
		if len(ids) == 0 || r.source.Read(context.Background(), ids, &batch) != nil {
			continue
		}
		for row := range ids {
			fmt.Fprintf(w, "%q", batch.Tags.Bytes(row))
			for _, n := range r.nodes {
				if n.apply == nil {
					writeRow(w, &batch.Columns[r.sourceColumn[n.id]], row)
				}
			}
		}
	}
}

// writeStreamSample writes the stored values of a Scanner's first examples.
func (d *Dataset) writeStreamSample(w io.Writer) {
	wanted := 16
	for batch, err := range d.view.source.(Scanner).Scan(context.Background()) {
		if err != nil {
			return
		}
		for row := range batch.Len() {
			fmt.Fprintf(w, "%q", batch.Tags.Bytes(row))
			for i := range batch.Columns {
				writeRow(w, &batch.Columns[i], row)
			}
			if wanted--; wanted == 0 {
				return
			}
		}
	}
}

func writeRow(w io.Writer, c *Column, row int) {
	if c.Type != String {
		fmt.Fprintln(w, xxh3.Hash(c.Row(row)))
		return
	}
	for j := range int(c.Lengths[row]) * c.StepSize() {
		fmt.Fprintf(w, "%q", c.TextAt(row, j))
	}
}
