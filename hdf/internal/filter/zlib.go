package filter

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
)

type inflater struct {
	input  bytes.Reader
	output io.Reader
	spare  [1]byte
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

func unzlib(dst, src []byte) (err error) {
	z := inflaters.Get().(*inflater)
	z.input.Reset(src)
	if z.output == nil {
		z.output, err = zlib.NewReader(&z.input)
	} else {
		err = z.output.(zlib.Resetter).Reset(&z.input, nil)
	}
	if err != nil {
		return err
	}
	defer inflaters.Put(z)
	if _, err := io.ReadFull(z.output, dst); err != nil {
		return err
	}
	// Only a read at the end makes the reader compare the checksum.
	if n, err := io.ReadFull(z.output, z.spare[:]); n > 0 {
		return errors.New("the data is longer than a chunk")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
