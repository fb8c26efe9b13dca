package hdf

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gopipe/gopipe/hdf/internal/array"
	"github.com/gopipe/gopipe/pipe"
)

// addLabels gives a field the vocabulary at path, if there is a real one: the names of its ids,
// or of the places along its last axis.
func (o *opening) addLabels(ctx context.Context, field *pipe.Field, path string) error {
	kind, err := o.file.Kind(path)
	if err != nil || kind != array.Dataset {
		return err
	}
	a, err := o.file.Array(path)
	if err != nil || !a.Type.IsString() {
		return err
	}
	var stored pipe.Strings
	if err := a.AppendStrings(ctx, &stored); err != nil {
		return err
	}
	labels := make([]string, stored.Len())
	for i := range labels {
		labels[i] = stored.At(i)
	}
	switch {
	case isPlaceholder(labels):
	case holdsIDs(field):
		field.Labels, field.Classes = shareLabels(labels), max(field.Classes, len(labels))
	case len(field.Shape) > 0 && len(labels) == field.Shape[len(field.Shape)-1]:
		field.Labels = shareLabels(labels)
	}
	return nil
}

// isPlaceholder recognises what RETURNN writes where it has no vocabulary.
func isPlaceholder(labels []string) bool {
	if len(labels) == 0 || slices.Equal(labels, []string{"dummy-label"}) {
		return true
	}
	key, found := strings.CutSuffix(labels[0], "-class-0")
	for i := 1; found && i < len(labels); i++ {
		found = labels[i] == key+"-class-"+strconv.Itoa(i)
	}
	return found
}

// recentLabels lets thousands of files with the same vocabularies hold one copy of each.
var recentLabels struct {
	sync.Mutex
	lists [8][]string
	next  int
}

func shareLabels(labels []string) []string {
	recent := &recentLabels
	recent.Lock()
	defer recent.Unlock()
	for _, list := range recent.lists {
		if slices.Equal(list, labels) {
			return list
		}
	}
	recent.lists[recent.next] = labels
	recent.next = (recent.next + 1) % len(recent.lists)
	return labels
}
