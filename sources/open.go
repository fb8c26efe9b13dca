package sources

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources/internal/gather"
)

const headBytes = 4096

// Open opens files, globs and folders as one source, in the order given; globs and folders expand
// in natural order (2 before 10). Several files must have the same fields, as for Concat.
//
// Standard input ("-") or a pipe, given alone, makes a [pipe.Scanner].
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
	return openAndJoin(ctx, pathsOf(files), options.FirstRow, func(i int, firstRow int64) (pipe.Source, error) {
		options.FirstRow = firstRow
		return openFile(ctx, files[i], options)
	})
}

// An opener opens the i-th of several sources, which firstRow examples precede.
type opener func(i int, firstRow int64) (pipe.Source, error)

func openEach(n int, firstRow int64, open opener) ([]pipe.Source, error) {
	parts := make([]pipe.Source, 0, n)
	for i := range n {
		part, err := open(i, firstRow)
		if err != nil {
			return nil, errors.Join(err, closeAll(parts))
		}
		parts = append(parts, part)
		firstRow += int64(max(part.Len(), 0))
	}
	return parts, nil
}

func openAndJoin(ctx context.Context, names []string, firstRow int64, open opener) (pipe.Source, error) {
	parts, err := openEach(len(names), firstRow, open)
	if err != nil {
		return nil, err
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return combine(parts, func() (pipe.Source, error) { return join(ctx, parts, names, nil) })
}

// combine returns what build makes of parts, and closes them if that fails.
func combine(parts []pipe.Source, build func() (pipe.Source, error)) (pipe.Source, error) {
	source, err := build()
	if err != nil {
		return nil, errors.Join(err, closeAll(parts))
	}
	return source, nil
}

func openFile(ctx context.Context, found file, options Options) (pipe.Source, error) {
	path := found.path
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if options.Stream || isStream(path) {
		return openStream(ctx, path, options)
	}
	head, err := readHead(path)
	if err != nil {
		return nil, err
	}
	format, err := recognise(path, path, head, options)
	if err != nil {
		return nil, err
	}
	identity := identifyFile(path, options)
	stored := options
	stored.Columns = storedColumns(options.Columns, found.partitions)
	source, err := format.Open(ctx, path, stored)
	if err != nil {
		return nil, err
	}
	return closedOnError(source, func(source pipe.Source) (pipe.Source, error) {
		selected, err := selectColumns(withPartitions(source, found.partitions), options, func() string { return identity })
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if options.Audio != "" {
			return withAudio(ctx, selected, path, options)
		}
		return selected, nil
	})
}

// selectColumns applies Options.Columns, which a format need not do itself.
func selectColumns(source pipe.Source, options Options, identity func() string) (pipe.Source, error) {
	if err := gather.CheckSelection(options.Columns, append(gather.Names(source.Fields()), options.Tag)); err != nil {
		return nil, err
	}
	return narrow(source, identity, func(name string) bool { return gather.Selected(options.Columns, name) }), nil
}

func needIndex(source pipe.Source, name string) error {
	if source.Len() < 0 {
		return fmt.Errorf("%s is a stream without an index, which cannot be joined with other sources: save it to a file", name)
	}
	return nil
}

func readHead(path string) ([]byte, error) {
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
