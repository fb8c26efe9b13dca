// Copy moves a file's bytes from its mapping into reused buffers on two threads, and does nothing
// else. It is the yardstick for a loader that hands out padded batches.
package main

import (
	"log"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/gopipe/gopipe/internal/mapped"
)

// batchBytes is about a batch of the speech file, and a whole number of huge pages.
const threads, batchBytes = 2, 6 << 20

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
					n := copy(batch, data[at:])
					// Otherwise one thread would take the whole mapping down at the exit.
					if err := unix.Madvise(data[at:][:n], unix.MADV_DONTNEED); err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
}
