package filter

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var (
	zstdSized   = zstdDecoder(zstd.WithDecodeAllCapLimit(true))
	zstdUnsized = zstdDecoder(zstd.WithDecoderMaxMemory(largestChunk))
)

func zstdDecoder(limit zstd.DOption) func() *zstd.Decoder {
	return sync.OnceValue(func() *zstd.Decoder {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), limit)
		if err != nil {
			panic(err)
		}
		return decoder
	})
}

func unzstd(dst, src []byte) error {
	decoded, err := zstdSized().DecodeAll(src, dst[:0:len(dst)])
	if err != nil {
		return err
	}
	if len(decoded) != len(dst) {
		return fmt.Errorf("the data holds %d bytes, not %d", len(decoded), len(dst))
	}
	if len(dst) > 0 && &decoded[0] != &dst[0] {
		copy(dst, decoded)
	}
	return nil
}
