//go:build unix

package wire

import (
	"fmt"
	"os"
	"syscall"
)

func checkPrivate(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	foreign := ok && int(stat.Uid) != os.Geteuid()
	if foreign || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s is not private to this user (%v): remove it, or set GOPIPE_SECRET and GOPIPE_PORT", file.Name(), info.Mode())
	}
	return nil
}
