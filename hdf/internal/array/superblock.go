package array

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// Signature starts an HDF5 file's superblock.
const Signature = "\x89HDF\r\n\x1a\n"

// superblock is the start of one, with zeros for what the file lacks of it.
type superblock struct {
	at    int64
	bytes [64]byte
}

// findSuperblock looks at 0 and, since a user block may come first, at the powers of two from 512.
func findSuperblock(file io.ReaderAt) (s superblock, found bool) {
	for ; ; s.at = max(2*s.at, 512) {
		n, err := file.ReadAt(s.bytes[:], s.at)
		clear(s.bytes[n:])
		if found = string(s.bytes[:len(Signature)]) == Signature; found || err != nil {
			return s, found
		}
	}
}

func (s *superblock) version() byte { return s.bytes[len(Signature)] }

func (s *superblock) markedOpen() bool {
	const flagsAt, writing = 11, 0b101
	return s.version() >= 3 && s.bytes[flagsAt]&writing != 0
}

// leastSize returns the size that the file had when it was closed, or less if that is not known.
func (s *superblock) leastSize() uint64 {
	// The base address is followed by another one, and then by the end of the file.
	widthAt, baseAt := 9, 12
	if version := int(s.version()); version < 2 {
		widthAt, baseAt = 13, 24+4*version
	}
	size := uint64(len(s.bytes))
	base, end := binary.LittleEndian.Uint64(s.bytes[baseAt:]), binary.LittleEndian.Uint64(s.bytes[baseAt+16:])
	if s.bytes[widthAt] == 8 && end > base && end <= math.MaxInt64 {
		size = max(size, end-base)
	}
	return uint64(s.at) + size
}

// IsHDF5 reports whether the file at path has a superblock.
func IsHDF5(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, found := findSuperblock(file)
	return found
}

// checkFinished refuses a file that is cut short, or that a writer has open: its datasets may be
// sized and not yet filled.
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
	info, err := file.Stat()
	if err != nil {
		return err
	}
	switch s, found := findSuperblock(file); {
	case !found:
		return fmt.Errorf("%s is corrupt or not an HDF5 file: it has no HDF5 signature", path)
	case s.markedOpen():
		return fmt.Errorf("%s is marked as open for writing: wait for its writer or, if that died, check the data and run `h5clear -s` on it", path)
	case uint64(info.Size()) < s.leastSize():
		return fmt.Errorf("%s is truncated: it has %d of at least %d bytes: copy or write it again", path, info.Size(), s.leastSize())
	}
	return nil
}
