package sources

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// openLines opens line-parallel files. They pair up file by file, so that two
// shards that are wrong by opposite amounts do not pass as right.
func (s Spec) openLines(ctx context.Context, dir string) (pipe.Source, error) {
	if s.Tag != "" || len(s.Columns) > 0 || len(s.Header) > 0 {
		return nil, errors.New("lines takes no tag, columns or header: its keys name the fields, and line numbers are the tags")
	}
	fields := slices.Sorted(maps.Keys(s.Lines))
	files := make([][]string, len(fields))
	for f, field := range fields {
		found, err := expand(dir, s.Lines[field])
		if err != nil {
			return nil, err
		}
		if files[f] = pathsOf(found); len(files[f]) != len(files[0]) {
			return nil, fmt.Errorf("lines: %s has %d files, but %s has %d: give each field the same parts", field, len(files[f]), fields[0], len(files[0]))
		}
	}
	return openAndJoin(ctx, files[0], s.FirstRow, func(i int, firstRow int64) (pipe.Source, error) {
		parts, err := openEach(len(fields), 0, func(f int, _ int64) (pipe.Source, error) {
			options := s.WithDefaults()
			options.Format, options.Layout, options.Header, options.FirstRow = "text", "lines", fields[f:f+1], firstRow
			if options.Audio != fields[f] {
				options.Audio = ""
			}
			return openFile(ctx, file{path: files[f][i]}, options)
		})
		if err != nil {
			return nil, err
		}
		return combine(parts, func() (pipe.Source, error) {
			z := &zipped{parts: parts, rows: make([][]int32, len(parts)), lengths: map[string][]int32{}}
			for f, part := range parts {
				if err := needIndex(part, files[f][i]); err != nil {
					return nil, err
				}
				if part.Len() != parts[0].Len() {
					return nil, fmt.Errorf("%s has %d lines, but %s has %d: line-parallel files must have as many", files[f][i], part.Len(), files[0][i], parts[0].Len())
				}
				z.names, z.fields = append(z.names, files[f][i]), append(z.fields, part.Fields()...)
			}
			if s.Audio != "" && !slices.Contains(fields, s.Audio) {
				return nil, fmt.Errorf("audio names %q, which is not among the keys of lines: %v", s.Audio, fields)
			}
			return z, nil
		})
	})
}
