package mapped

import (
	"bufio"
	"fmt"
	"io"
	"os"
)

// Spill maps what write produces. The bytes lie in a file without a name in the folder for
// temporary files, so nothing is left behind however the process ends. Errors speak of name.
func Spill(name string, write func(io.Writer) error) (*File, error) {
	file, err := os.CreateTemp("", "gopipe-*")
	if err != nil {
		return nil, noRoom(name, err)
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return nil, noRoom(name, err)
	}
	buffer := bufio.NewWriterSize(file, 256<<10)
	err = write(buffer)
	// The buffer remembers a failed write, whatever write made of it.
	if err := buffer.Flush(); err != nil {
		return nil, noRoom(name, err)
	}
	if err != nil {
		return nil, err
	}
	return adopt(name, file)
}

func noRoom(name string, err error) error {
	return fmt.Errorf("%s: cannot unpack it into %s (%w): set TMPDIR to a folder with room", name, os.TempDir(), err)
}
