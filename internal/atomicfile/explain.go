package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// Explain words a failure to write target, without the partial file's name. A nil error stays nil.
func Explain(target string, err error) error {
	if err == nil {
		return nil
	}
	var cause syscall.Errno
	if errors.As(err, &cause) {
		err = cause
	}
	fix := ""
	switch {
	case cause == syscall.ENOSPC || cause == syscall.EDQUOT:
		fix = ": free some space or write to another disk"
	case errors.Is(err, fs.ErrNotExist):
		fix = ": create its folder first"
	case errors.Is(err, fs.ErrPermission) || cause == syscall.EROFS:
		fix = ": choose a folder that you may write to"
	case errors.Is(err, ErrBusy):
		fix = ": wait for it or choose another name"
	}
	return fmt.Errorf("cannot write %s: %w%s", target, err, fix)
}
