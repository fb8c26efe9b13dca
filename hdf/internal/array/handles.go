package array

import (
	"container/list"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gopipe/gopipe/hdf/internal/h5"
)

// openFiles lists the files that hold a descriptor, the most recently used first.
// The library's lock guards it.
var openFiles list.List

// mostOpenFiles also bounds libhdf5's caches, which take about a megabyte a file.
var mostOpenFiles = sync.OnceValue(func() int {
	const most = 32
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return most
	}
	return int(max(min(limit.Cur/8, most), 1))
})

// mostOpenDatasets matters to files with a dataset an example.
const mostOpenDatasets = 32

func (f *File) acquire(s *h5.Scope) h5.ID {
	if f.place != nil {
		openFiles.MoveToFront(f.place)
		return f.handle
	}
	for openFiles.Len() >= mostOpenFiles() {
		openFiles.Back().Value.(*File).release(s)
	}
	handle := s.OpenFile(f.main.path)
	if err := f.main.check(); err != nil {
		s.Fail(err)
	}
	if !s.Failed() {
		f.handle, f.place, f.datasets = s.Keep(handle), openFiles.PushFront(f), map[string]h5.ID{}
	}
	return handle
}

func (f *File) release(s *h5.Scope) {
	if f.place == nil {
		return
	}
	f.closeDatasets(s)
	s.Close(f.handle)
	openFiles.Remove(f.place)
	f.place = nil
}

func (f *File) closeDatasets(s *h5.Scope) {
	for _, dataset := range f.datasets {
		s.Close(dataset)
	}
	clear(f.datasets)
}

// withDataset is Do with the dataset at path open.
func (f *File) withDataset(path string, use func(s *h5.Scope, dataset h5.ID)) error {
	return f.Do(path, func(s *h5.Scope, root h5.ID) {
		dataset, open := f.datasets[path]
		if !open {
			if len(f.datasets) >= mostOpenDatasets {
				f.closeDatasets(s)
			}
			if dataset = s.OpenDataset(root, path); s.Failed() {
				return
			}
			f.datasets[path] = s.Keep(dataset)
		}
		use(s, dataset)
	})
}
