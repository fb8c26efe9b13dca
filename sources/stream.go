package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gopipe/gopipe/internal/mapped"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/spool"
)

// stdin is the path that stands for standard input.
const stdin = "-"

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == stdin || err == nil && !info.Mode().IsRegular()
}

// stream is a source without an index, and the bytes that it is read from.
type stream struct {
	pipe.Scanner
	bytes io.Closer
}

func (s *stream) Close() error { return errors.Join(s.Scanner.Close(), s.bytes.Close()) }

func openStream(ctx context.Context, path string, options Options) (pipe.Source, error) {
	if options.Audio != "" {
		return nil, fmt.Errorf("%s: audio needs a list with an index: save the list to a file, and read it without `stream`", path)
	}
	name, start, bytes, err := streamBytes(path)
	if err != nil {
		return nil, err
	}
	scanner, err := scanBytes(ctx, name, start, options)
	if err != nil {
		return nil, errors.Join(err, bytes.Close())
	}
	return &stream{scanner, bytes}, nil
}

// streamBytes makes the bytes at path readable from their start again and again, as epochs and resuming need.
func streamBytes(path string) (name string, start func(context.Context) io.Reader, bytes io.Closer, err error) {
	if !isStream(path) {
		file, err := mapped.Open(path)
		if err != nil {
			return "", nil, nil, unreadable(path, err)
		}
		return path, func(context.Context) io.Reader { return io.NewSectionReader(file, 0, file.Size()) }, file, nil
	}
	name, open := path, func() (io.ReadCloser, error) { return os.Open(path) }
	if path == stdin {
		name, open = "standard input", func() (io.ReadCloser, error) { return io.NopCloser(os.Stdin), nil }
	}
	kept, err := spool.New(name, open)
	if err != nil {
		return "", nil, nil, err
	}
	return name, kept.Reader, kept, nil
}

func scanBytes(ctx context.Context, name string, start func(context.Context) io.Reader, options Options) (pipe.Scanner, error) {
	head, err := io.ReadAll(io.LimitReader(start(ctx), headBytes))
	if err != nil {
		return nil, err
	}
	if len(head) == 0 {
		return nil, fmt.Errorf("%s is empty (0 bytes): check the program that writes it", name)
	}
	// A format's Match may open the path that it is given, and must not take bytes out of a pipe.
	format, err := recognise(name, "", head, options)
	if err != nil {
		return nil, err
	}
	if format.Scan == nil {
		return nil, fmt.Errorf("%s is in the format %s, which cannot be read as a stream: give it as a file, without `stream`", name, format.Name)
	}
	return format.Scan(ctx, name, start, options)
}
