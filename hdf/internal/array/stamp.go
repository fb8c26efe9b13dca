package array

import (
	"fmt"
	"os"
)

// stamp is a file as it was first seen. libhdf5 reads zeros past the end of a file that has shrunk,
// so every read through it is followed by a check.
type stamp struct {
	path string
	info os.FileInfo
}

func stampOf(path string) (stamp, error) {
	info, err := os.Stat(path)
	return stamp{path, info}, err
}

func (s stamp) check() error {
	now, err := os.Stat(s.path)
	change := ""
	switch {
	case err != nil:
		return fmt.Errorf("%s became unreadable while it was being read: %w", s.path, err)
	case !os.SameFile(s.info, now):
		change = "replaced"
	case now.Size() < s.info.Size():
		change = "truncated"
	case now.Size() > s.info.Size():
		change = "extended"
	default:
		return nil
	}
	return fmt.Errorf("%s was %s while it was being read: run again when it is finished", s.path, change)
}
