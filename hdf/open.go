package hdf

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/hdf/internal/array"
	"github.com/gopipe/gopipe/internal/blocks"
	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

// layouts fill in a source from the file, by the names that Options.Layout gives them.
var layouts = map[string]func(*opening, context.Context) error{
	"returnn":   (*opening).returnn,
	"nextgen":   (*opening).nextGeneration,
	"columns":   (*opening).columns,
	"sequences": (*opening).sequences,
	"groups":    (*opening).groups,
}

// opening is a source while its layout is being read.
type opening struct {
	source
	options sources.Options
	// seen names every field of the file, read or not.
	seen []string
	// byArray lists what may need the block cache.
	byArray []*array.Column
}

func open(ctx context.Context, path string, options sources.Options) (pipe.Source, error) {
	options = options.WithDefaults()
	if options.Layout != "" && layouts[options.Layout] == nil {
		return nil, fmt.Errorf("%s: unknown layout %q: %s", path, options.Layout, suggest.Fix(options.Layout, slices.Collect(maps.Keys(layouts))))
	}
	file, err := array.Open(path, options.Limits)
	if err != nil {
		return nil, err
	}
	o := &opening{source: source{file: file, tags: rowTags(options.FirstRow)}, options: options}
	if err := o.read(ctx); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	opened := o.source
	opened.cache = array.Cache(blocks.Shared(int64(options.Memory)), o.examples, o.byArray)
	return &opened, nil
}

func (o *opening) read(ctx context.Context) error {
	version, err := o.file.Ints("", versionName)
	if err != nil {
		return err
	}
	if len(version) > 0 && version[0] > formatVersion {
		return o.file.Errorf("", "it has %s %d, and this gopipe reads up to %d: upgrade gopipe", versionName, version[0], formatVersion)
	}
	layout := o.options.Layout
	if layout == "" {
		if layout, err = o.recognise(); err != nil {
			return err
		}
	}
	if err := layouts[layout](o, ctx); err != nil {
		return err
	}
	for _, column := range o.options.Columns {
		if !slices.ContainsFunc(o.seen, func(field string) bool { return covers(column, field) }) {
			return o.file.Errorf("", "there is no column %q: %s", column, suggest.Fix(column, o.seen))
		}
	}
	if err := o.takeTags(ctx); err != nil {
		return err
	}
	return o.file.Rest()
}

func (o *opening) recognise() (string, error) {
	for _, sign := range []struct{ layout, first, second string }{
		{"returnn", lengthsPath, inputsPath},
		{"returnn", lengthsPath, targetsPath},
		// Without its lengths such a file is damaged, not a file of columns.
		{"returnn", tagsPath, targetDataPath},
		{"returnn", tagsPath, inputsPath},
		{"returnn", tagsPath, lengthsPath},
		{"nextgen", streamNamesPath, streamsPath},
	} {
		first, err := o.file.Kind(sign.first)
		if err != nil || first != array.Dataset {
			continue // The layout that needs the object will report it.
		}
		if second, err := o.file.Kind(sign.second); err != nil || second != array.Absent {
			return sign.layout, err
		}
	}
	return "columns", nil
}

// wants notes a field of the file, and reports whether it is to be read.
func (o *opening) wants(field string) bool {
	o.seen = append(o.seen, field)
	columns := o.options.Columns
	return len(columns) == 0 || field == o.options.Tag || slices.ContainsFunc(columns, func(column string) bool { return covers(column, field) })
}

func covers(column, field string) bool {
	return field == column || strings.HasPrefix(field, column+".")
}

func (o *opening) add(field pipe.Field, values reader) {
	o.fields, o.readers = append(o.fields, field), append(o.readers, values)
}

func (o *opening) column(a *array.Array, spans *array.Spans) *array.Column {
	column := array.NewColumn(a, spans)
	o.byArray = append(o.byArray, column)
	return column
}
