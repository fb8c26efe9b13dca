package filter

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zlib"
)

func unzlib(dst, src []byte) error {
	r, err := zlib.NewReader(bytes.NewReader(src))
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	if n, err := r.Read(make([]byte, 1)); n != 0 || !errors.Is(err, io.EOF) {
		return errChecksum
	}
	return nil
}
