// Package atomicfile makes a file appear whole or not at all: it is written beside its target,
// synced, and renamed. A crash leaves at most a hidden ".NAME.partial", which the next writer removes.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrBusy is the cause when Claim finds another writer at work on the same target.
var ErrBusy = errors.New("another process is writing it")

// File is a file on its way to a target. Name gives the path at which it lies until Commit.
type File struct {
	*os.File
	target  string
	replace bool
	done    bool
}

// Create starts a file that replaces whatever is at path. Of several writers, the last to commit wins.
func Create(path string) (*File, error) { return start(path, true, false) }

// Claim starts a file as the only writer of path, or fails with ErrBusy. Unless replace is set,
// a file that is at path now or at Commit is left alone, and the error is fs.ErrExist.
func Claim(path string, replace bool) (*File, error) { return start(path, replace, true) }

// WriteFile replaces the file at path with data.
func WriteFile(path string, data []byte) error {
	file, err := Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return Explain(path, err)
	}
	return file.Commit()
}

func start(path string, replace, alone bool) (*File, error) {
	// Renaming onto a link would replace the link and leave its file stale.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	old, err := os.Stat(path)
	exists := err == nil
	switch {
	case exists && !old.Mode().IsRegular():
		return nil, fmt.Errorf("cannot write %s: it is a folder or a device: name a file", path)
	case exists && !replace:
		return nil, Explain(path, fs.ErrExist)
	}
	partial, err := openLocked(partialName(path))
	if errors.Is(err, errNoLocks) || errors.Is(err, ErrBusy) && !alone {
		partial, err = openUnique(partialName(path))
	}
	if err != nil {
		return nil, Explain(path, err)
	}
	if exists {
		_ = partial.Chmod(old.Mode().Perm()) // Some file systems have no modes.
	}
	return &File{File: partial, target: path, replace: replace}, nil
}

// Commit syncs the file, moves it to its target and closes it.
func (f *File) Commit() error {
	if f.done {
		return Explain(f.target, fs.ErrClosed)
	}
	if err := f.Sync(); err != nil {
		return Explain(f.target, err)
	}
	rename := os.Rename
	if !f.replace {
		rename = renameIfAbsent
	}
	if err := rename(f.Name(), f.target); err != nil {
		return Explain(f.target, err)
	}
	f.done = true
	return Explain(f.target, errors.Join(f.File.Close(), SyncDir(filepath.Dir(f.target))))
}

// Close discards the file unless it was committed. It may be called again.
func (f *File) Close() error {
	if f.done {
		return nil
	}
	f.done = true
	// The name goes first, while the lock still keeps other writers off it.
	return errors.Join(os.Remove(f.Name()), f.File.Close())
}

func renameIfAbsent(from, to string) error {
	err := os.Link(from, to)
	if err == nil {
		return os.Remove(from)
	}
	// Without hard links, a look before the rename is the best there is.
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return os.Rename(from, to)
}
