// Copy moves a file's bytes from its mapping into reused buffers on two threads, and does nothing
// else. No loader that hands out padded batches can be faster.
package main

import (
	"log"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gopipe/gopipe/internal/mapped"
)

// batchBytes is a batch of the speech file: 20,000 frames of 80 float32 values.
const threads, batchBytes = 2, 20_000 * 80 * 4

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: copy FILE")
	}
	file, err := mapped.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var taken atomic.Int64
	var group errgroup.Group
	for range threads {
		group.Go(func() error {
			batch := make([]byte, batchBytes)
			return file.Use(func(data []byte) error {
				for at := taken.Add(batchBytes) - batchBytes; at < file.Size(); at = taken.Add(batchBytes) - batchBytes {
					copy(batch, data[at:])
				}
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
}
