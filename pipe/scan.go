package pipe

import (
	"context"
	"fmt"
)

// The size of the batches of an indexing pass.
const (
	scanRows  = 1024
	scanBytes = 4 << 20
)

// piece is one batch of an indexing pass.
type piece struct {
	entries []uint32
	batch   Batch
}

// scan reads the included entries in order. Its batches' IDs are entries.
func (t *table) scan(ctx context.Context, r *reader, visit func(*Batch) error) error {
	rowBytes, err := t.rowBytes(ctx, r)
	if err != nil {
		return err
	}
	if source, ok := t.source.(Lookahead); ok {
		ids := make([]int64, 0, t.len)
		for entry := range t.len {
			if !t.isExcluded(entry) {
				ids = append(ids, t.example(uint32(entry)))
			}
		}
		source.Expect(ids)
	}
	var pieces freeList[piece]
	var workspaces freeList[workspace]
	cut := func(yield func(*piece, error) bool) {
		for entry := 0; entry < t.len; {
			p, widest := pieces.get(), 0
			for p.entries = p.entries[:0]; entry < t.len && len(p.entries) < scanRows; entry++ {
				if t.isExcluded(entry) {
					continue
				}
				if widest = max(widest, rowBytes(entry)); len(p.entries) > 0 && widest*(len(p.entries)+1) > scanBytes {
					break
				}
				p.entries = append(p.entries, uint32(entry))
			}
			if len(p.entries) > 0 && !yield(p, nil) {
				return
			}
		}
	}
	read := ParallelMap(ctx, cut, t.options.Workers, func(ctx context.Context, p *piece) (*piece, error) {
		w := workspaces.get()
		defer workspaces.put(w)
		_, err := r.read(ctx, w, request{entries: p.entries}, &p.batch)
		return p, err
	})
	return Each(read, func(p *piece) error {
		defer pieces.put(p)
		if p.batch.Len() == 0 {
			return nil
		}
		return visit(&p.batch)
	})
}

// rowBytes returns an estimate of the sequence data that r reads for an entry.
func (t *table) rowBytes(ctx context.Context, r *reader) (func(entry int) int, error) {
	var lengths [][]int32
	var stepBytes []int
	for _, field := range r.source.Fields() {
		if field.Sequence && field.Type != String {
			own, err := t.source.Lengths(ctx, field.Name)
			if err != nil {
				return nil, err
			}
			lengths, stepBytes = append(lengths, own), append(stepBytes, field.StepSize()*field.Type.Size())
		}
	}
	return func(entry int) int {
		bytes := 0
		for i := range lengths {
			bytes += int(lengths[i][t.example(uint32(entry))]) * stepBytes[i]
		}
		return bytes
	}, nil
}

// measure finds a node's lengths by computing it. Entries that cannot be computed have length 0.
func (t *table) measure(ctx context.Context, n *node) ([]int32, error) {
	lengths := make([]int32, t.len)
	err := t.scan(ctx, t.reader([]binding{{n.field, n}}, false), func(b *Batch) error {
		for row, entry := range b.IDs {
			lengths[entry] = b.Columns[0].Lengths[row]
		}
		return nil
	})
	return lengths, err
}

func (t *table) scanTags(ctx context.Context, visit func(entry int64, tag []byte)) error {
	return t.scan(ctx, t.reader(nil, false), func(b *Batch) error {
		for row, entry := range b.IDs {
			visit(entry, b.Tags.Bytes(row))
		}
		return nil
	})
}

// describe names an entry's example for an error message.
func (t *table) describe(ctx context.Context, entry int) string {
	var b Batch
	id := t.example(uint32(entry))
	if err := t.source.Read(ctx, []int64{id}, &b); err != nil {
		return fmt.Sprintf("row %d", t.firstRow+id)
	}
	return describeExample(b.Tags.Bytes(0), t.firstRow+id)
}

func describeExample(tag []byte, row int64) string {
	return fmt.Sprintf("example %q (row %d)", tag, row)
}
