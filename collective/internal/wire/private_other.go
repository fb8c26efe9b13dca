//go:build !unix

package wire

import (
	"fmt"
	"os"
)

func checkPrivate(file *os.File) error {
	return fmt.Errorf("cannot tell who may read %s on this system: set GOPIPE_SECRET and GOPIPE_PORT", file.Name())
}
