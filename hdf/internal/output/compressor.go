package output

import (
	"runtime"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/hdf/internal/filter"
	"github.com/gopipe/gopipe/hdf/internal/h5"
)

// chunk is rows on their way through the compressor.
type chunk struct {
	dataset     h5.ID
	elementSize int
	first       int64
	// dims is the dataset's shape with this chunk.
	dims          []int64
	plain, stored []byte
	encoded       chan error
}

var chunks = sync.Pool{New: func() any { return &chunk{encoded: make(chan error, 1)} }}

func newChunk(size int) *chunk {
	c := chunks.Get().(*chunk)
	c.plain = slices.Grow(c.plain[:0], size)
	return c
}

// compressor encodes chunks on all cores, and stores them in the order in which they came, so that
// the same data gives the same file.
type compressor struct {
	file    *File
	id      filter.ID
	work    chan *chunk
	workers sync.WaitGroup
	queue   []*chunk
}

const chunksPerWorker = 4

func startCompressor(file *File, id filter.ID) *compressor {
	workers := runtime.GOMAXPROCS(0)
	c := &compressor{file: file, id: id, work: make(chan *chunk, chunksPerWorker*workers)}
	for range workers {
		c.workers.Go(func() {
			var encoder filter.Encoder
			for next := range c.work {
				var err error
				next.stored, err = encoder.Append(next.stored[:0], next.plain, id, next.elementSize)
				next.encoded <- err
			}
		})
	}
	return c
}

func (c *compressor) submit(next *chunk) error {
	if err := c.storeDownTo(cap(c.work) - 1); err != nil {
		return err
	}
	c.queue = append(c.queue, next)
	c.work <- next
	return nil
}

// drain stores all chunks that were submitted.
func (c *compressor) drain() error { return c.storeDownTo(0) }

func (c *compressor) storeDownTo(waiting int) error {
	for len(c.queue) > waiting {
		oldest := c.queue[0]
		c.queue = slices.Delete(c.queue, 0, 1)
		if err := <-oldest.encoded; err != nil {
			return c.file.explain(err)
		}
		err := c.file.Do(func(s *h5.Scope, _ h5.ID) { s.AppendChunk(oldest.dataset, oldest.dims, oldest.first, oldest.stored) })
		if err != nil {
			return err
		}
		c.file.wrote(len(oldest.stored))
		chunks.Put(oldest)
	}
	return nil
}

// stop ends the workers, and drops what was not drained.
func (c *compressor) stop() {
	close(c.work)
	c.workers.Wait()
}
