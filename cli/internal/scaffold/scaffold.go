// Package scaffold writes the embedded examples to a folder.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/examples"
	"github.com/gopipe/gopipe/internal/atomicfile"
)

// PipelineFile is the name of every example's pipeline file.
const PipelineFile = "pipeline.yaml"

// file is written from an embedded one: converted if that is a table, and otherwise as it is.
type file struct{ name, from string }

// The pipeline file comes last, so that a folder that has one is complete.
var recipes = map[string][]file{
	"g2p": {{"train.hdf", "train.tsv.gz"}, {"dev.arrow", "dev.tsv.gz"}, {"LICENSE", "LICENSE"}, {PipelineFile, PipelineFile}},
}

// Names lists the examples.
func Names() []string { return slices.Sorted(maps.Keys(recipes)) }

// Write writes an example to dir and returns the names of its files.
// It replaces nothing, and after a failure removes the files that it wrote.
func Write(ctx context.Context, example, dir string) ([]string, error) {
	for _, f := range slices.Backward(recipes[example]) {
		target := filepath.Join(dir, f.name)
		if _, err := os.Lstat(target); err == nil {
			return nil, fmt.Errorf("%s already exists: choose another folder, or remove the file", target)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return nil, fmt.Errorf("cannot create the folder %s (%w): choose another", dir, err)
	}
	var written []string
	for _, f := range recipes[example] {
		if err := write(ctx, path.Join(example, f.from), filepath.Join(dir, f.name)); err != nil {
			for _, name := range written {
				err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
			}
			return nil, err
		}
		written = append(written, f.name)
	}
	return written, nil
}

func write(ctx context.Context, from, target string) error {
	content, err := examples.Files.ReadFile(from)
	if err != nil {
		return err
	}
	if strings.HasSuffix(from, ".tsv.gz") {
		return convert(ctx, content, target)
	}
	out, err := atomicfile.Claim(target, false)
	if err != nil {
		return err
	}
	defer out.Close()
	if _, err := out.Write(content); err != nil {
		return atomicfile.Explain(target, err)
	}
	return out.Commit()
}
