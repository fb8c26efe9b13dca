package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some network file systems cannot sync a folder.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// CommitDir moves a finished folder, whose files are synced, to a target that does not exist yet.
func CommitDir(partial, target string) error {
	if err := SyncDir(partial); err != nil {
		return Explain(target, err)
	}
	if err := os.Rename(partial, target); err != nil {
		return Explain(target, err)
	}
	return Explain(target, SyncDir(filepath.Dir(target)))
}

// Symlink points link at target. There is no moment at which link is missing.
func Symlink(target, link string) error {
	if err := renameio.Symlink(target, link); err != nil {
		return Explain(link, err)
	}
	return Explain(link, SyncDir(filepath.Dir(link)))
}
