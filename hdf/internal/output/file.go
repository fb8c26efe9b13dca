// Package output writes the datasets of a new HDF5 file in one pass, without knowing their sizes.
//
// Uncompressed datasets are contiguous, so that readers can map them. The one that grows fastest is
// written straight to where libhdf5 will put it; the others wait in a spill file until Commit.
package output

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gopipe/gopipe/hdf/internal/filter"
	"github.com/gopipe/gopipe/hdf/internal/h5"
	"github.com/gopipe/gopipe/internal/atomicfile"
)

const (
	// Data of leastBuffer bytes or more starts at a multiple of alignment. The first such dataset
	// therefore starts at alignment itself, as long as only a few groups were made before.
	alignment   = 16 << 10
	leastBuffer = 64 << 10
	mostBuffer  = 1 << 20
	allBuffers  = 32 << 20
	// writebackEvery keeps the disk busy while the data is still being read.
	writebackEvery = 8 << 20
)

// File is an HDF5 file that appears at its path when it is committed. It serves one goroutine at a time.
type File struct {
	path       string
	partial    *atomicfile.File
	handle     h5.ID
	kept       []h5.ID
	bufferSize int

	datasets   []*Dataset
	direct     *spool // the one whose bytes go straight to the file
	finishing  bool
	spill      *os.File
	spillSize  int64
	compressor *compressor
	unsynced   int
}

// Create starts a file with about so many datasets. The compressor is 0, filter.Gzip or filter.Zstd.
func Create(path string, replace bool, compressor filter.ID, datasets int) (*File, error) {
	partial, err := atomicfile.Claim(path, replace)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, partial: partial, bufferSize: min(max(allBuffers/datasets, leastBuffer), mostBuffer)}
	err = f.Do(func(s *h5.Scope, _ h5.ID) { f.handle = f.keep(s, s.CreateFile(partial.Name(), leastBuffer, alignment)) })
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if compressor != 0 {
		f.compressor = startCompressor(f, compressor)
	}
	return f, nil
}

// Do runs use in the library. Until Finish, it may add only a few groups.
func (f *File) Do(use func(s *h5.Scope, root h5.ID)) error {
	return f.explain(h5.Do(func(s *h5.Scope) { use(s, f.handle) }))
}

func (f *File) explain(err error) error { return atomicfile.Explain(f.path, err) }

// keep holds a handle until the file is closed.
func (f *File) keep(s *h5.Scope, id h5.ID) h5.ID {
	if !s.Failed() {
		f.kept = append(f.kept, s.Keep(id))
	}
	return id
}

// Finish completes the datasets that were started so far.
func (f *File) Finish() error {
	f.finishing = true
	pending := f.datasets
	f.datasets = nil
	for _, first := range []bool{true, false} {
		for _, d := range pending {
			if (&d.spool == f.direct) == first {
				if err := d.finish(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Commit completes the file and moves it to its path.
func (f *File) Commit() error {
	if err := f.Finish(); err != nil {
		return err
	}
	if err := f.closeLibrary(); err != nil {
		return err
	}
	return f.partial.Commit()
}

// Close discards the file unless it was committed.
func (f *File) Close() error {
	// Emptying a discarded file lets libhdf5 close it even when the disk is full.
	if f.kept != nil {
		_ = f.partial.Truncate(0)
	}
	_ = f.closeLibrary() // Nothing that it writes now is kept.
	return f.partial.Close()
}

func (f *File) closeLibrary() error {
	if f.compressor != nil {
		f.compressor.stop()
		f.compressor = nil
	}
	if f.spill != nil {
		f.spill.Close()
		f.spill = nil
	}
	return f.Do(func(s *h5.Scope, _ h5.ID) {
		for ; len(f.kept) > 0; f.kept = f.kept[:len(f.kept)-1] {
			s.Close(f.kept[len(f.kept)-1])
		}
		f.kept = nil
	})
}

func (f *File) writeAt(data []byte, offset int64) error {
	_, err := f.partial.WriteAt(data, offset)
	f.wrote(len(data))
	return f.explain(err)
}

func (f *File) wrote(n int) {
	if f.unsynced += n; f.unsynced >= writebackEvery {
		f.unsynced = 0
		startWriteback(f.partial.File)
	}
}

// spillOut appends data to a file without a name beside the target, and returns where it lies.
func (f *File) spillOut(data []byte) (int64, error) {
	if f.spill == nil {
		spill, err := os.CreateTemp(filepath.Dir(f.partial.Name()), ".spill-")
		if err != nil {
			return 0, f.explain(err)
		}
		f.spill = spill
		if err := os.Remove(spill.Name()); err != nil {
			return 0, f.explain(err)
		}
	}
	at := f.spillSize
	f.spillSize += int64(len(data))
	_, err := f.spill.WriteAt(data, at)
	return at, f.explain(err)
}
