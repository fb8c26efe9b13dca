package pipe

import (
	"context"
	"slices"
)

// dropMissing refuses, or skips and counts, those of the suspect entries that have no length in n
// because their value is null or cannot be computed. The index holds 0 for them, as for an empty
// sequence, so an edit that goes by lengths must tell the two apart first.
func (t *table) dropMissing(ctx context.Context, n *node, suspect func(entry int) bool) error {
	for n.length != nil && n.inputs[0].Sequence {
		n = n.inputs[0].node
	}
	lengths, err := t.lengthsOf(ctx, n)
	if err != nil || !slices.Contains(lengths, 0) {
		return err
	}
	empty := *t
	empty.excluded = make([]bool, t.len)
	for entry, steps := range lengths {
		empty.excluded[entry] = steps != 0 || t.isExcluded(entry) || !suspect(entry)
	}
	usable := slices.Clone(empty.excluded)
	err = empty.scan(ctx, empty.reader([]binding{{n.field, n}}, false), func(b *Batch) error {
		for _, entry := range b.IDs {
			usable[entry] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	before := t.len
	t.keep(func(entry int) bool { return usable[entry] })
	t.dropped.add("examples skipped for a null or invalid "+n.field.Name, before-t.len)
	return nil
}
