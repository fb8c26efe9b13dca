package array

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Signature starts an HDF5 file's superblock.
const Signature = "\x89HDF\r\n\x1a\n"

// The places in a superblock of its version and, from version 3, of the flags that writers set.
const (
	versionAt    = 8
	flagsAt      = 11
	writingFlags = 0b101
)

// superblock returns the start of the superblock, which is at 0 or, after a user block, at a power of two from 512.
func superblock(file io.ReaderAt) (start [flagsAt + 1]byte, found bool) {
	for at := int64(0); ; at = max(2*at, 512) {
		n, err := file.ReadAt(start[:], at)
		if n >= len(Signature) && string(start[:len(Signature)]) == Signature {
			return start, true
		}
		if err != nil {
			return start, false
		}
	}
}

// IsHDF5 reports whether the file at path has a superblock.
func IsHDF5(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, found := superblock(file)
	return found
}

// checkFinished refuses a file that a writer has open: its datasets may be sized and not yet filled.
func checkFinished(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// libhdf5's writers hold an exclusive lock. This one only asks, and is dropped at once.
	if err := unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("%s is open for writing in another program: wait until that has closed it", path)
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN) // Closing drops it too.
	start, found := superblock(file)
	switch {
	case !found:
		return fmt.Errorf("%s is corrupt or not an HDF5 file: it has no HDF5 signature", path)
	case start[versionAt] >= 3 && start[flagsAt]&writingFlags != 0:
		return fmt.Errorf("%s is marked as open for writing: wait for its writer or, if that died, check the data and run `h5clear -s` on it", path)
	}
	if info, err := file.Stat(); err == nil && info.Size() < smallestFile {
		return fmt.Errorf("%s is truncated after %d bytes: copy or write it again", path, info.Size())
	}
	return nil
}

// smallestFile is less than a superblock and an empty root group take.
const smallestFile = 128
