package cuda

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/cuda/internal/nvidia"
	"github.com/gopipe/gopipe/device"
)

// stageSizes are few, so that batches of varying size soon stop asking for new pinned memory.
var stageSizes = [...]int{64 << 10, 512 << 10, largestStage}

const (
	largestStage = 4 << 20
	// mostStaged bounds a stream's transfers in flight: beyond it, the host waits for the oldest.
	mostStaged = 64 << 20
)

// stage is pinned memory that carries one transfer at a time.
type stage struct {
	memory nvidia.Pinned
	class  int
	copied *event
	// dst is where a download's bytes go once they have arrived.
	dst []byte
}

// staging holds a stream's stages. Whoever waits for an event delivers downloads, hence the lock.
type staging struct {
	mu        sync.Mutex
	idle      [len(stageSizes)][]*stage
	busy      []*stage
	busyBytes int
	downloads int
}

// Upload implements device.Stream.
func (s *Stream) Upload(dst device.Buffer, src []byte) { s.transfer("upload", dst, src, false) }

// Download implements device.Stream.
func (s *Stream) Download(dst []byte, src device.Buffer) { s.transfer("download", src, dst, true) }

func (s *Stream) transfer(what string, remote device.Buffer, host []byte, toHost bool) {
	switch {
	case remote.Size() != len(host):
		s.Fail(fmt.Errorf("%s: the buffer has %d bytes and the host's slice %d: make them equal", what, remote.Size(), len(host)))
	case remote.OnHost() && len(host) > 0 && s.Err() == nil:
		s.Fail(fmt.Errorf("%s: the buffer belongs to another device", what))
	}
	for address := remote.Address(); len(host) > 0 && s.Err() == nil; {
		piece := host[:min(len(host), largestStage)]
		st, err := s.takeStage(len(piece))
		if err != nil {
			s.Fail(fmt.Errorf("%s: %w", what, err))
			return
		}
		pinned := st.memory[:len(piece)]
		if toHost {
			st.dst = piece
			s.queue(func() error { return s.handle.Download(pinned, address) })
		} else {
			copy(pinned, piece)
			s.queue(func() error { return s.handle.Upload(address, pinned) })
		}
		if s.Record(st.copied); s.Err() == nil {
			s.staging.add(st)
		}
		host, address = host[len(piece):], address+uint64(len(piece))
	}
}

func (s *Stream) takeStage(bytes int) (*stage, error) {
	class := slices.IndexFunc(stageSizes[:], func(size int) bool { return size >= bytes })
	var st *stage
	// The wait ends with the device's failure if the stream is stuck behind a collective.
	err := poll(context.Background(), func() (room bool, err error) {
		st, room, err = s.staging.take(class)
		return room, err
	})
	if st != nil || err != nil {
		return st, err
	}
	st = &stage{class: class}
	if st.copied, err = s.device.newEvent(false); err != nil {
		return nil, err
	}
	if err := s.device.doBlocking(func() (err error) {
		st.memory, err = nvidia.AllocPinned(stageSizes[class])
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot pin %s of host memory (%w): free some, or raise the job's memory limit", byteSize(uint64(stageSizes[class])), err)
	}
	s.device.atClose(st.memory.Free)
	return st, nil
}

// take returns an idle stage if there is one, and whether there is room for another transfer.
func (g *staging) take(class int) (st *stage, room bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for progress := true; progress && len(g.idle[class]) == 0; {
		if progress, err = g.retireOldest(); err != nil {
			return nil, false, err
		}
	}
	if idle := g.idle[class]; len(idle) > 0 {
		st, g.idle[class] = idle[len(idle)-1], idle[:len(idle)-1]
		return st, true, nil
	}
	return nil, g.busyBytes < mostStaged, nil
}

func (g *staging) add(st *stage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy = append(g.busy, st)
	g.busyBytes += len(st.memory)
	if st.dst != nil {
		g.downloads++
	}
}

func (g *staging) retireOldest() (retired bool, err error) {
	if len(g.busy) == 0 {
		return false, nil
	}
	st := g.busy[0]
	if done, err := st.copied.done(); !done {
		return false, err
	}
	if st.dst != nil {
		copy(st.dst, st.memory)
		st.dst = nil
		g.downloads--
	}
	g.busy = slices.Delete(g.busy, 0, 1)
	g.busyBytes -= len(st.memory)
	g.idle[st.class] = append(g.idle[st.class], st)
	return true, nil
}

func (g *staging) deliver() (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for progress := true; progress && g.downloads > 0; {
		progress, err = g.retireOldest()
	}
	return err
}

// deliverDownloads completes all downloads that have arrived, since an event may follow those of any stream.
func (d *gpuDevice) deliverDownloads() error {
	d.mu.Lock()
	streams := d.streams
	d.mu.Unlock()
	for _, s := range streams {
		if err := s.staging.deliver(); err != nil {
			return err
		}
	}
	return nil
}
