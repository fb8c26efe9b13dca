package hdf

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/hdf/internal/array"
	"github.com/gopipe/gopipe/pipe"
)

// returnnKey is where RETURNN's layout keeps one field.
type returnnKey struct {
	field, path, labelsPath string
	// sizePath and sizeName locate the attribute with its dimension.
	sizePath, sizeName string
}

var inputKey = returnnKey{inputField, inputsPath, inputLabelsPath, "", inputSizeName}

func targetKey(name string) returnnKey {
	return returnnKey{name, targetDataPath + "/" + name, targetLabelPath + "/" + name, targetSizePath, name}
}

// returnn reads the layout in which each field's sequences lie end to end in one dataset.
func (o *opening) returnn(ctx context.Context) error {
	keys, err := o.returnnKeys()
	if err != nil {
		return err
	}
	spans, err := o.returnnSpans(ctx, keys)
	if err != nil {
		return err
	}
	if kind, err := o.file.Kind(tagsPath); err != nil {
		return err
	} else if kind != array.Absent {
		tags, err := o.file.Array(tagsPath)
		if err != nil {
			return err
		}
		if o.tags, err = o.storedTags(tags); err != nil {
			return err
		}
	}
	for i, key := range keys {
		if o.wants(key.field) {
			if err := o.returnnField(ctx, key, spans[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// returnnKeys lists the fields in the order of the columns of seqLengths.
func (o *opening) returnnKeys() ([]returnnKey, error) {
	inputs, err := o.file.Kind(inputsPath)
	if err != nil {
		return nil, err
	}
	var keys []returnnKey
	if inputs != array.Absent {
		keys = append(keys, inputKey)
	}
	var targets []string
	if kind, err := o.file.Kind(targetDataPath); err != nil {
		return nil, err
	} else if kind == array.Group {
		if targets, err = o.file.Members(targetDataPath); err != nil {
			return nil, err
		}
	}
	if inputs != array.Absent && slices.Contains(targets, inputField) {
		return nil, o.file.Errorf(targetKey(inputField).path, "%s is the field %q already: rename this target", inputsPath, inputField)
	}
	for _, name := range slices.Sorted(slices.Values(targets)) {
		keys = append(keys, targetKey(name))
	}
	if len(keys) == 0 {
		return nil, o.file.Errorf("", "it is empty: it has neither %s nor anything in %s", inputsPath, targetDataPath)
	}
	return keys, nil
}

func (o *opening) returnnSpans(ctx context.Context, keys []returnnKey) ([]*array.Spans, error) {
	table, err := o.file.Array(lengthsPath)
	if err != nil {
		return nil, err
	}
	spans, err := array.ReadSpans(ctx, table)
	if err != nil {
		return nil, err
	}
	o.examples = int(table.Rows)
	switch {
	case len(table.Shape) == 0: // The oldest files give one length for all fields.
		return slices.Repeat(spans, len(keys)), nil
	case len(spans) == len(keys), len(spans) == 2 && len(keys) == 1 && keys[0] == inputKey:
		return spans, nil
	}
	var paths []string
	for _, key := range keys {
		paths = append(paths, key.path)
	}
	return nil, table.Errorf("it has %d columns for the %d fields %s: write the file again", len(spans), len(keys), strings.Join(paths, ", "))
}

func (o *opening) returnnField(ctx context.Context, key returnnKey, spans *array.Spans) error {
	a, err := o.file.Array(key.path)
	if err != nil {
		return err
	}
	if a.Scalar || a.IsList() {
		return a.Errorf("it is a single value or holds lists: lay the sequences end to end along its first axis")
	}
	agree := spans.Rows == a.Rows
	// Zeros at the end are room that a writer reserved. Other rows there mean that sequences have shifted.
	if spans.Rows < a.Rows {
		if agree, err = a.IsBlankFrom(spans.Rows); err != nil {
			return err
		}
	}
	if !agree {
		return o.file.Errorf(lengthsPath, "it adds up to %d steps for %s, which has %d: the file is inconsistent, write it again", spans.Rows, key.path, a.Rows)
	}
	field := a.Field(key.field)
	field.Sequence = true
	if err := o.describe(ctx, &field, key); err != nil {
		return err
	}
	o.add(field, o.column(a, spans))
	return nil
}

// describe adds what the file says of a field beside its values.
func (o *opening) describe(ctx context.Context, field *pipe.Field, key returnnKey) error {
	size, sizeErr := o.file.Ints(key.sizePath, key.sizeName)
	counted, countedErr := o.file.Ints(key.path, countedName)
	rate, rateErr := o.file.Ints(key.path, sampleRateName)
	split, splitErr := o.file.Text(key.path, splitName)
	if err := errors.Join(sizeErr, countedErr, rateErr, splitErr); err != nil {
		return err
	}
	field.Split = pipe.Split(split)
	if len(rate) > 0 {
		field.SampleRate = int(rate[0])
	}
	// RETURNN's writer gives the dimension 1 where it knows none.
	if holdsIDs(field) && counted == nil && len(size) > 0 && size[0] > 1 && size[0] <= math.MaxInt32 {
		field.Classes = int(size[0])
	}
	return o.addLabels(ctx, field, key.labelsPath)
}

func holdsIDs(field *pipe.Field) bool { return field.Type.IsInteger() && len(field.Shape) == 0 }
