package output

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback asks for the file's dirty pages to be written. The final sync reports any failure.
func startWriteback(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
