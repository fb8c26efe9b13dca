package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gopipe/gopipe/pipe"
)

const headBytes = 4096

// Open opens files, globs and folders as one source, in the order given; globs and folders expand
// in natural order (2 before 10). Several files must have the same fields, as for Concat.
func Open(ctx context.Context, paths []string, options Options) (pipe.Source, error) {
	return openIn(ctx, "", paths, options)
}

// openIn is Open for paths that are relative to dir.
func openIn(ctx context.Context, dir string, paths []string, options Options) (pipe.Source, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	files, err := expand(dir, paths)
	if err != nil {
		return nil, err
	}
	options = options.WithDefaults()
	return openEach(files, options.FirstRow, func(i int, firstRow int64) (pipe.Source, error) {
		options.FirstRow = firstRow
		return openFile(ctx, files[i], options)
	})
}

// openEach concatenates a source a name, telling each how many examples precede it.
func openEach(names []string, firstRow int64, open func(i int, firstRow int64) (pipe.Source, error)) (pipe.Source, error) {
	parts := make([]pipe.Source, 0, len(names))
	for i := range names {
		part, err := open(i, firstRow)
		if err != nil {
			return nil, errors.Join(err, closeAll(parts))
		}
		parts = append(parts, part)
		firstRow += int64(part.Len())
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	joined, err := concatenate(parts, names)
	if err != nil {
		return nil, errors.Join(err, closeAll(parts))
	}
	return joined, nil
}

func openFile(ctx context.Context, path string, options Options) (pipe.Source, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	head, err := readHead(path)
	if err != nil {
		return nil, err
	}
	format, err := recognise(path, head, options)
	if err != nil {
		return nil, err
	}
	source, err := format.Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	return selectColumns(source, path, options)
}

func readHead(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a pipe or a device, which cannot be read by index: save its content to a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, headBytes))
	if err != nil {
		return nil, unreadable(path, err)
	}
	if len(head) == 0 {
		return nil, fmt.Errorf("%s is empty (0 bytes): write or copy it again", path)
	}
	return head, nil
}

func closeAll(parts []pipe.Source) error {
	var errs []error
	for _, part := range parts {
		errs = append(errs, part.Close())
	}
	return errors.Join(errs...)
}

func expect(source pipe.Source, ids []int64) {
	if lookahead, ok := source.(pipe.Lookahead); ok {
		lookahead.Expect(ids)
	}
}
