package pipe

import (
	"context"
	"fmt"
	"slices"

	"github.com/gopipe/gopipe/internal/keyed"
)

// reader computes some fields of a table's entries. It is safe for concurrent use.
type reader struct {
	table   *table
	source  Source
	outputs []binding
	fields  []Field
	// nodes lists all that the outputs need, inputs first.
	nodes []*node
	// sourceColumn gives, by node id, where a source node lies in a batch of the source.
	sourceColumn []int
	// checkValues is true where the outputs are for use, not only for their lengths.
	checkValues bool
}

// request is one batch to read.
type request struct {
	entries, occurrences []uint32
	key                  keyed.Key
	check                Check
}

// workspace is the memory of one read in progress.
type workspace struct {
	raw     Batch
	derived []Column
	inputs  []*Column
	rows    Rows
	// valid holds what is left of a request without its invalid examples.
	valid request
	// reject adds to rows.faults. It is kept, since making it allocates.
	reject func(row int, field, cause string)
	// reserved is true once it has room for the largest batch.
	reserved bool
}

func (t *table) reader(outputs []binding, checkValues bool) *reader {
	r := &reader{table: t, source: t.source, outputs: outputs, fields: fieldsOf(outputs), checkValues: checkValues}
	var names []string
	var need func(bindings []binding)
	need = func(bindings []binding) {
		for _, b := range bindings {
			if n := b.node; !slices.Contains(r.nodes, n) {
				need(n.inputs)
				r.nodes = append(r.nodes, n)
				r.sourceColumn = append(r.sourceColumn, make([]int, max(n.id+1-len(r.sourceColumn), 0))...)
				if n.apply == nil {
					names = append(names, n.field.Name)
				}
			}
		}
	}
	need(outputs)
	if source, ok := t.source.(Projector); ok && len(names) < len(source.Fields()) {
		r.source = source.Project(names)
	}
	available := fieldNames(r.source.Fields())
	for _, n := range r.nodes {
		r.sourceColumn[n.id] = slices.Index(available, n.field.Name)
	}
	return r
}

// read fills dst with the valid examples of a request, under their entries as IDs. It returns a
// message for each one that it has skipped.
func (r *reader) read(ctx context.Context, w *workspace, req request, dst *Batch) (skipped []string, err error) {
	for len(req.entries) > 0 {
		if err := r.compute(ctx, w, req, dst); err != nil {
			return nil, err
		}
		if len(w.rows.faults) == 0 && req.check != nil {
			w.apply(req.check, dst)
		}
		faults := w.rows.faults
		if len(faults) == 0 {
			return skipped, nil
		}
		slices.SortStableFunc(faults, func(a, b fault) int { return a.row - b.row })
		faults = slices.CompactFunc(faults, func(a, b fault) bool { return a.row == b.row })
		for _, f := range faults {
			message := fmt.Sprintf("%s, field %q: %s", describeExample(dst.Tags.Bytes(f.row), w.rows.firstRow+w.rows.examples[f.row]), f.field, f.cause)
			if r.table.options.Invalid != Skip {
				return nil, fmt.Errorf("%s, or set invalid: skip", message)
			}
			skipped = append(skipped, message)
		}
		// No row depends on another, so reading the rest again gives the batch without the gaps.
		w.valid.entries = withoutRows(w.valid.entries, req.entries, faults)
		req.entries = w.valid.entries
		if req.occurrences != nil {
			w.valid.occurrences = withoutRows(w.valid.occurrences, req.occurrences, faults)
			req.occurrences = w.valid.occurrences
		}
	}
	w.rows.counts = w.rows.counts[:0]
	dst.Reset(r.fields, nil)
	return skipped, nil
}

func (w *workspace) apply(check Check, batch *Batch) {
	if w.reject == nil {
		w.reject = func(row int, field, cause string) { w.rows.faults = append(w.rows.faults, fault{row, field, cause}) }
	}
	check(batch, w.reject)
}

// withoutRows copies values into dst's memory, which may be their own.
func withoutRows(dst, values []uint32, faults []fault) []uint32 {
	dst = dst[:0]
	for row, value := range values {
		if len(faults) > 0 && faults[0].row == row {
			faults = faults[1:]
		} else {
			dst = append(dst, value)
		}
	}
	return dst
}

// compute reads a request and lists its faults in w.rows.
func (r *reader) compute(ctx context.Context, w *workspace, req request, dst *Batch) error {
	r.prepare(w, req, dst)
	// Lending dst's columns to the workspace has every output written in its final place.
	r.swapOutputs(w, dst)
	if err := r.source.Read(ctx, w.rows.examples, &w.raw); err != nil {
		return err
	}
	if w.raw.Tags.Len() != len(req.entries) || len(w.raw.Columns) != len(r.source.Fields()) {
		return fmt.Errorf("the source gave %d tags and %d columns for %d examples of %d fields",
			w.raw.Tags.Len(), len(w.raw.Columns), len(req.entries), len(r.source.Fields()))
	}
	for _, n := range r.nodes {
		if n.apply != nil {
			if err := r.derive(w, n); err != nil {
				return err
			}
		}
	}
	r.swapOutputs(w, dst)
	for i := range dst.Columns {
		column := &dst.Columns[i]
		column.Field = r.fields[i]
		switch {
		case !r.checkValues:
			w.rows.faults = appendNulls(w.rows.faults, column)
		case r.table.options.Invalid != Keep:
			w.rows.faults = appendInvalid(w.rows.faults, column)
		}
	}
	return r.checkLengths(w, req, dst)
}

func (r *reader) prepare(w *workspace, req request, dst *Batch) {
	rows := &w.rows
	rows.key, rows.firstRow, rows.occurrences = req.key, r.table.firstRow, req.occurrences
	rows.faults, rows.counts = rows.faults[:0], rows.counts[:0]
	rows.examples, rows.chunks, dst.IDs = rows.examples[:0], rows.chunks[:0], dst.IDs[:0]
	for _, entry := range req.entries {
		rows.examples = append(rows.examples, r.table.example(entry))
		rows.chunks = append(rows.chunks, r.table.chunkOf(entry))
		dst.IDs = append(dst.IDs, int64(entry))
	}
	w.derived, rows.scratch = resized(w.derived, len(r.sourceColumn)), resized(rows.scratch, len(r.sourceColumn))
	w.raw.Columns, dst.Columns = resized(w.raw.Columns, len(r.source.Fields())), resized(dst.Columns, len(r.outputs))
}

// resized returns n values, keeping those within the capacity of values.
func resized[T any](values []T, n int) []T {
	return slices.Grow(values[:cap(values)], max(n-cap(values), 0))[:n]
}

func (r *reader) column(w *workspace, n *node) *Column {
	if n.apply == nil {
		return &w.raw.Columns[r.sourceColumn[n.id]]
	}
	return &w.derived[n.id]
}

func (r *reader) swapOutputs(w *workspace, dst *Batch) {
	w.raw.Tags, dst.Tags = dst.Tags, w.raw.Tags
	for i := range r.outputs {
		column := r.column(w, r.outputs[i].node)
		*column, dst.Columns[i] = dst.Columns[i], *column
	}
}

func (r *reader) derive(w *workspace, n *node) error {
	w.inputs = w.inputs[:0]
	for i := range n.inputs {
		input := r.column(w, n.inputs[i].node)
		input.Field = n.inputs[i].Field
		w.rows.faults = appendNulls(w.rows.faults, input)
		w.inputs = append(w.inputs, input)
	}
	out := r.column(w, n)
	out.Field, out.Lengths, out.Width = n.field, out.Lengths[:0], -1
	for row, steps := range w.inputs[0].Lengths {
		if n.length == nil {
			out.Lengths = append(out.Lengths, 1)
		} else {
			out.Lengths = append(out.Lengths, n.length(steps, w.rows.chunks[row]))
		}
	}
	w.rows.node = n
	if err := n.apply(w.inputs, out, &w.rows); err != nil {
		return fmt.Errorf("field %q: %w", n.field.Name, err)
	}
	if out.Width < 0 || len(out.Lengths) != len(w.rows.examples) {
		return fmt.Errorf("the stage that makes field %q must keep the number of rows and call Layout", n.field.Name)
	}
	out.inheritOriginals(w.inputs[0])
	return nil
}

// checkLengths makes sure that derived fields are as long as the plan took them to be.
func (r *reader) checkLengths(w *workspace, req request, dst *Batch) error {
	if !r.checkValues || len(w.rows.faults) > 0 {
		return nil
	}
	for i := range r.outputs {
		n := r.outputs[i].node
		planned := r.table.lengths[n]
		if n.apply == nil || planned == nil {
			continue
		}
		for row, entry := range req.entries {
			if got := dst.Columns[i].Lengths[row]; got != planned[entry] {
				return fmt.Errorf("%s, field %q: it has %d steps, but had %d when it was indexed: the data has changed since, or a stage's lengths are not repeatable",
					describeExample(dst.Tags.Bytes(row), w.rows.firstRow+w.rows.examples[row]), r.fields[i].Name, got, planned[entry])
			}
		}
	}
	return nil
}
