package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errNoLocks = errors.New("the partial file cannot be locked")

// longestStem leaves room for the suffixes within the usual limit of 255 bytes a name.
const longestStem = 200

func partialName(target string) string {
	dir, name := filepath.Split(target)
	return dir + "." + name[:min(len(name), longestStem)] + ".partial"
}

// openLocked creates the file at path and locks it. A file that is there and unlocked was left by
// a writer that died; it is removed rather than reused, since it may already be linked to the target.
func openLocked(path string) (*os.File, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		fresh := err == nil
		if errors.Is(err, fs.ErrExist) {
			file, err = os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, errNoLocks
			}
		}
		if err != nil {
			return nil, err
		}
		held, err := lock(file)
		switch {
		case held && fresh:
			return file, nil
		case held:
			err = os.Remove(path)
		case fresh && errors.Is(err, errNoLocks):
			_ = os.Remove(path) // It is empty, so harmless if it stays.
		}
		file.Close()
		if err != nil {
			return nil, err
		}
	}
}

// lock reports whether file is now locked and still the one at its path.
func lock(file *os.File) (bool, error) {
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return false, ErrBusy
	} else if err != nil {
		return false, errNoLocks
	}
	opened, err := file.Stat()
	if err != nil {
		return false, err
	}
	named, _ := os.Lstat(file.Name())
	return named != nil && os.SameFile(opened, named), nil
}

func openUnique(stem string) (*os.File, error) {
	return os.OpenFile(stem+"-"+rand.Text()[:10], os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}
