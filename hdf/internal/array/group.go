package array

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/gopipe/gopipe/hdf/internal/h5"
)

// Kind is what a path in a file names.
type Kind uint8

// The kinds. Named types count as Absent.
const (
	Absent Kind = iota
	Group
	Dataset
)

// Kind tells what is at path. A link that leads nowhere is an error.
func (f *File) Kind(path string) (kind Kind, err error) {
	err = f.Do(path, func(s *h5.Scope, root h5.ID) {
		if !s.Has(root, path) {
			return
		}
		switch isGroup, isDataset := s.Inspect(root, path); {
		case isGroup:
			kind = Group
		case isDataset:
			kind = Dataset
		case s.Failed():
			if target := s.LinkTarget(root, path); target != "" {
				s.Replace(fmt.Errorf("it is a link to %s, which is missing or unreadable: put that beside the file", target))
			}
		}
	})
	return kind, err
}

// Members lists the group at path, which is "" for the root, in h5py's order.
func (f *File) Members(path string) (names []string, err error) {
	err = f.Do(path, func(s *h5.Scope, root h5.ID) { names = s.Members(s.Open(root, "/"+path)) })
	return names, err
}

// Datasets lists the datasets in and below the group at path, by their paths within it.
func (f *File) Datasets(ctx context.Context, group string) ([]string, error) {
	if strings.Count(group, "/") >= f.limits.Nesting {
		return nil, f.Errorf(group, "groups nest deeper than %d: remove the link that leads in a circle, or raise limits.nesting", f.limits.Nesting)
	}
	names, err := f.Members(group)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		kind, err := f.Kind(path.Join(group, name))
		if err != nil {
			kind = Dataset // The error comes back if it is opened, which it may never be.
		}
		switch kind {
		case Dataset:
			paths = append(paths, name)
		case Group:
			below, err := f.Datasets(ctx, path.Join(group, name))
			if err != nil {
				return nil, err
			}
			for _, inner := range below {
				paths = append(paths, name+"/"+inner)
			}
		}
	}
	return paths, nil
}

// Ints returns a numeric attribute of the object at path, or nil.
func (f *File) Ints(path, name string) (values []int64, err error) {
	err = f.Do(path, func(s *h5.Scope, root h5.ID) {
		if path == "" || s.Has(root, path) {
			values = s.IntsAttribute(s.Open(root, "/"+path), name)
		}
	})
	return values, err
}

// Text returns a string attribute of the object at path, or "".
func (f *File) Text(path, name string) (text string, err error) {
	err = f.Do(path, func(s *h5.Scope, root h5.ID) { text = s.StringAttribute(s.Open(root, "/"+path), name) })
	return text, err
}
