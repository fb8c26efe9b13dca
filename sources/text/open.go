package text

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/gopipe/gopipe/internal/mapped"
	"github.com/gopipe/gopipe/pipe"
	"github.com/gopipe/gopipe/sources"
)

func init() {
	sources.Register(sources.Format{
		Name:     "text",
		Version:  func() string { return "TSV, CSV, JSON Lines and lines; gzip and zstd" },
		Match:    match,
		Fallback: true,
		Open:     open,
		Scan:     scan,
	})
}

func match(_ string, head []byte) bool {
	if isGzip(head) || isZstd(head) || unicodeForm(head) != "" {
		return true
	}
	// Text with a damaged byte further on is better refused with its line.
	return bytes.IndexByte(head[:min(len(head), 16)], 0) < 0 && 16*bytes.Count(head, []byte{0}) < len(head) || bytes.IndexByte(head, 0) > 64
}

// file is an indexed text. Its projections share it.
type file struct {
	lineRules
	name     string
	content  *mapped.File
	size     int
	reader   reader
	starts   []int
	firstRow int64

	mu      sync.Mutex
	lengths map[string][]int32
}

func open(ctx context.Context, path string, options sources.Options) (pipe.Source, error) {
	content, d, err := load(ctx, path, options)
	if err != nil {
		return nil, err
	}
	s := &source{file: &file{name: path, content: content, firstRow: options.FirstRow, lengths: map[string][]int32{}}}
	err = content.Use(func(data []byte) error {
		data = trimEnd(data)
		s.size, s.lineRules = len(data), lineRulesOf(data, options.Limits.Line)
		return s.place(s.index(ctx, data, d, options), path, data, 0)
	})
	if err != nil {
		return nil, errors.Join(err, content.Close())
	}
	return s, nil
}

// trimEnd drops the Ctrl-Z with which some DOS tools end a file.
func trimEnd(data []byte) []byte { return bytes.TrimSuffix(data, []byte("\x1a")) }

func (s *source) index(ctx context.Context, data []byte, d *decoder, options sources.Options) error {
	if err := d.check(data); err != nil {
		return err
	}
	r, at, err := sniff(s.name, data, s.lineRules, options)
	if err != nil {
		return err
	}
	// Sizing the index once saves the copies, and the peak, of growing it.
	starts := make([]int, 0, min(s.count(data)+1, len(data)/8+1))
	if starts, _, err = index(ctx, r, data, at, false, starts); err != nil {
		return err
	}
	if s.reader, s.starts = r, starts; cap(starts) > len(starts)+len(starts)/8 {
		s.starts = slices.Clone(starts)
	}
	if objects, ok := r.(*jsonReader); ok && objects.isDocument(s.name) && options.Layout == "" {
		return fmt.Errorf("%s is one JSON object, not a record an example: write it with orient=\"records\" or as JSON Lines, or set `layout: jsonl` if it is one example", s.name)
	}
	s.selection, err = selectColumns(s.name, r.columns(), options)
	return err
}

// load maps the file's text as UTF-8, and returns the closed decoder that made it.
func load(ctx context.Context, path string, options sources.Options) (*mapped.File, *decoder, error) {
	raw, err := mapped.Open(path)
	if err != nil {
		return nil, nil, err
	}
	d, err := newDecoder(path, io.NewSectionReader(raw, 0, raw.Size()), options)
	if err != nil {
		return nil, nil, errors.Join(err, raw.Close())
	}
	defer d.close()
	if d.plain {
		return raw, d, nil
	}
	defer raw.Close()
	unpacked, err := mapped.Spill(path, func(w io.Writer) error { return unpack(ctx, w, d, options.Limits.Line) })
	return unpacked, d, err
}

// unpack copies text, and stops at an endless line before that fills the disk.
func unpack(ctx context.Context, w io.Writer, d *decoder, limit sources.Bytes) error {
	buffer := make([]byte, 1<<16)
	lines, unbroken := 0, int64(0)
	for ctx.Err() == nil {
		n, err := io.ReadFull(d, buffer)
		if _, err := w.Write(buffer[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		rules := lineRulesOf(buffer, limit)
		if count := rules.count(buffer); count > 0 {
			lines, unbroken = lines+count, 0
		} else if unbroken += int64(n); unbroken > int64(limit) {
			return rules.place(rules.tooLong(0), d.name, nil, lines)
		}
	}
	return ctx.Err()
}
