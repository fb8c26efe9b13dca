package mapped

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// File is the content that a file had when it was opened. It is safe for concurrent use.
type File struct {
	name string
	info os.FileInfo
	// The kernel shows the cut part of a file's last page as zeros, without a fault.
	// The last byte there that is not zero gives such a cut away.
	markAt int
	mark   byte

	// These are guarded by table's lock.
	data   []byte
	users  int
	place  *list.Element // in table.recent; nil for a mapping that cannot be made again
	closed bool
}

// table lists the mappings that can be dropped and made again, the most recently used first.
var table = struct {
	sync.Mutex
	recent list.List
	most   int
}{most: 16384} // a quarter of Linux's default vm.max_map_count

// Open maps the file at path.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f, err := adopt(path, file)
	if err != nil || f.data == nil {
		return f, err
	}
	table.Lock()
	defer table.Unlock()
	f.enlist()
	return f, nil
}

func adopt(name string, file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	f := &File{name: name, info: info}
	if info.Size() == 0 {
		return f, nil
	}
	page := int64(os.Getpagesize())
	start := (info.Size() - 1) / page * page
	tail := make([]byte, info.Size()-start)
	if _, err := file.ReadAt(tail, start); err != nil {
		return nil, fmt.Errorf("%s: reading its end: %w", name, err)
	}
	last := len(tail) - 1
	for last > 0 && tail[last] == 0 {
		last--
	}
	f.markAt, f.mark = int(start)+last, tail[last]
	return f, f.mapFrom(file)
}

func (f *File) mapFrom(file *os.File) (err error) {
	if f.Size() > math.MaxInt {
		return fmt.Errorf("%s is too large to map on this processor: split it", f.name)
	}
	f.data, err = unix.Mmap(int(file.Fd()), 0, int(f.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("%s cannot be mapped into memory (%w): check ulimit -v and vm.max_map_count, or copy it to a local disk", f.name, err)
	}
	return nil
}

// Name returns the path that errors name.
func (f *File) Name() string { return f.name }

// Size returns the file's length in bytes when it was opened.
func (f *File) Size() int64 { return f.info.Size() }

// Use calls read with the file's content. The bytes are valid only during the call, and only the
// calling goroutine may touch them. If the file has shrunk, Use reports that in place of read's result.
func (f *File) Use(read func(data []byte) error) (err error) {
	data, err := f.acquire()
	if err != nil {
		return err
	}
	defer f.release()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover(); {
		case cause == nil:
		case isFaultIn(cause, data):
			err = f.shrunk()
		default:
			panic(cause)
		}
	}()
	err = read(data)
	if len(data) > 0 && data[f.markAt] != f.mark {
		return f.shrunk()
	}
	return err
}

func isFaultIn(cause any, data []byte) bool {
	fault, ok := cause.(interface{ Addr() uintptr })
	return ok && fault.Addr()-uintptr(unsafe.Pointer(unsafe.SliceData(data))) < uintptr(len(data))
}

func (f *File) shrunk() error {
	return fmt.Errorf("%s was truncated, rewritten or became unreadable while it was being read: replace data files by renaming, and run again", f.name)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, fmt.Errorf("%s is corrupt: it refers to the negative position %d", f.name, offset)
	}
	err = f.Use(func(data []byte) error {
		n = copy(p, data[min(offset, f.Size()):])
		return nil
	})
	if err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Close drops the mapping, as soon as no Use is running.
func (f *File) Close() error {
	table.Lock()
	defer table.Unlock()
	f.closed = true
	if f.users > 0 {
		return nil
	}
	return f.unmap()
}

func (f *File) acquire() ([]byte, error) {
	table.Lock()
	defer table.Unlock()
	switch {
	case f.closed:
		return nil, fmt.Errorf("%s: %w", f.name, os.ErrClosed)
	case f.place != nil:
		table.recent.MoveToFront(f.place)
	case f.data == nil && f.Size() > 0:
		if err := f.mapAgain(); err != nil {
			return nil, err
		}
	}
	f.users++
	return f.data, nil
}

func (f *File) release() {
	table.Lock()
	defer table.Unlock()
	if f.users--; f.users == 0 && f.closed {
		_ = f.unmap() // Close has already returned
	}
}

func (f *File) mapAgain() error {
	file, err := os.Open(f.name)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s was removed while it was being read: restore it and run again", f.name)
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !os.SameFile(info, f.info) || info.Size() != f.Size() || !info.ModTime().Equal(f.info.ModTime()) {
		return fmt.Errorf("%s was replaced or truncated while it was being read: run again", f.name)
	}
	if err := f.mapFrom(file); err != nil {
		return err
	}
	f.enlist()
	return nil
}

// enlist records a new mapping, and drops idle ones beyond the limit.
func (f *File) enlist() {
	for e := table.recent.Back(); e != nil && table.recent.Len() >= table.most; {
		old := e.Value.(*File)
		if e = e.Prev(); old.users == 0 {
			_ = old.unmap() // fails only for an address that is not mapped
		}
	}
	f.place = table.recent.PushFront(f)
}

func (f *File) unmap() error {
	if f.place != nil {
		table.recent.Remove(f.place)
		f.place = nil
	}
	data := f.data
	if f.data = nil; data == nil {
		return nil
	}
	return unix.Munmap(data)
}
