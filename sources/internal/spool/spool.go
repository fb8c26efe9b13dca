// Package spool lets a pipe be read from its start many times, and by several readers at once,
// by keeping what has come in a temporary file without a name.
package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// Spool takes bytes from its input only when a reader has run out, so a fast writer is held back.
type Spool struct {
	name   string
	kept   *os.File
	demand chan struct{}
	stop   context.CancelFunc

	mu   sync.Mutex
	size int64
	err  error
	// changed is closed when size or err changes.
	changed chan struct{}
}

// New starts to spool what open gives. Opening may block, as it does for a FIFO without a writer.
func New(name string, open func() (io.ReadCloser, error)) (*Spool, error) {
	s := &Spool{name: name, demand: make(chan struct{}, 1), changed: make(chan struct{})}
	var err error
	if s.kept, err = os.CreateTemp("", "gopipe-*"); err != nil {
		return nil, s.noRoom(err)
	}
	if err := os.Remove(s.kept.Name()); err != nil {
		return nil, errors.Join(s.noRoom(err), s.kept.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go func() { s.publish(0, s.pump(ctx, open)) }()
	return s, nil
}

func (s *Spool) noRoom(err error) error {
	return fmt.Errorf("%s: cannot keep a copy in %s to read it again (%w): set TMPDIR to a folder with room", s.name, os.TempDir(), err)
}

func (s *Spool) pump(ctx context.Context, open func() (io.ReadCloser, error)) error {
	input, err := open()
	if err != nil {
		return err
	}
	defer input.Close()
	defer context.AfterFunc(ctx, func() { _ = input.Close() })() // ends a blocked read
	buffer := make([]byte, 64<<10)
	for {
		select {
		case <-s.demand:
		case <-ctx.Done():
			return os.ErrClosed
		}
		n, err := input.Read(buffer)
		if _, err := s.kept.Write(buffer[:n]); err != nil {
			return s.noRoom(err)
		}
		if s.publish(n, nil); err != nil {
			return err
		}
	}
}

func (s *Spool) publish(n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size, s.err = s.size+int64(n), err
	close(s.changed)
	s.changed = make(chan struct{})
}

// Close stops reading the input and frees the copy.
func (s *Spool) Close() error {
	s.stop()
	return s.kept.Close()
}

// Reader returns a reader from the first byte. It stops waiting for more when ctx ends.
func (s *Spool) Reader(ctx context.Context) io.Reader { return &reader{Spool: s, ctx: ctx} }

type reader struct {
	*Spool
	ctx context.Context
	at  int64
}

func (r *reader) Read(p []byte) (int, error) {
	for {
		r.mu.Lock()
		size, err, changed := r.size, r.err, r.changed
		r.mu.Unlock()
		if r.at < size {
			n, err := r.kept.ReadAt(p[:min(int64(len(p)), size-r.at)], r.at)
			r.at += int64(n)
			return n, err
		} else if err != nil {
			return 0, err
		}
		select {
		case r.demand <- struct{}{}:
		default:
		}
		select {
		case <-changed:
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
}
