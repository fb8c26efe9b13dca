package text

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/internal/suggest"
	"github.com/gopipe/gopipe/sources"
)

const (
	sampleRows    = 200
	mostTitleRows = 30
	// leastProof is how many rows must agree before a file that is not named as a table counts as one with a title.
	leastProof = 6

	ambiguousTitle = "it is ambiguous whether this line is the header or a title above line %d: set `skip_lines` to 0 or %d"
)

var (
	layouts       = []string{"tsv", "csv", "jsonl", "lines"}
	separatorLine = regexp.MustCompile(`^"?sep=([[:punct:]\t])"?[\r\n]`)
	jsonStart     = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)
)

// sniffer works out how a text is arranged, from its beginning and the options.
type sniffer struct {
	lineRules
	name    string
	data    []byte
	start   int
	options sources.Options
	// extension is "tsv" or "csv" where the layout or the file's name says that it is a table.
	extension string
}

// sniff returns the reader for a text, and where its first example may start.
func sniff(name string, data []byte, rules lineRules, options sources.Options) (reader, int, error) {
	s := &sniffer{lineRules: rules, name: name, data: data, options: options}
	for bytes.HasPrefix(data[s.start:], []byte(byteOrderMark)) {
		s.start += len(byteOrderMark)
	}
	if options.Layout != "" && !slices.Contains(layouts, options.Layout) {
		return nil, 0, fmt.Errorf("%s: text has no layout %q: %s", name, options.Layout, suggest.Fix(options.Layout, layouts))
	}
	if options.SkipLines != nil {
		for n := 0; n < *options.SkipLines && s.start < len(data); n++ {
			var err error
			if _, s.start, err = s.line(data, s.start); err != nil {
				return nil, 0, err
			}
		}
	}
	if options.Layout == "lines" {
		return s.asLines()
	}
	if isBlank(data[s.start:]) {
		return nil, 0, fmt.Errorf("%s is empty but for blank or skipped lines: write it again", name)
	}
	if bytes.HasPrefix(data[s.start:], []byte("```")) {
		return nil, 0, faultf(s.start, "the text is in a Markdown code fence: remove its first and last lines")
	}
	extension := extensionOf(name)
	kind := cmp.Or(options.Layout, map[string]string{".tsv": "tsv", ".tab": "tsv", ".csv": "csv"}[extension])
	if kind == "jsonl" || options.Layout == "" && s.looksLikeJSON(extension) {
		return newJSONReader(data, s.start, rules, options)
	}
	s.extension = kind
	return s.asTable()
}

// extensionOf returns a name's extension, less that of its compression.
func extensionOf(name string) string {
	name = strings.ToLower(name)
	for _, suffix := range []string{".gz", ".zst", ".zstd"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return filepath.Ext(name)
}

func (s *sniffer) looksLikeJSON(extension string) bool {
	head := s.data[s.start:min(len(s.data), s.start+sniffBytes)]
	if jsonStart.Match(head) {
		return true
	}
	if !slices.Contains([]string{".jsonl", ".ndjson", ".json"}, extension) {
		return false
	}
	// Under such a name only a clear table is not JSON, and what is broken should be reported as broken JSON.
	first, _, _ := bytes.Cut(bytes.TrimSpace(head), []byte{s.newline})
	return json.Valid(first) || bytes.ContainsAny(head, "{[") || !bytes.ContainsAny(first, "\t,;")
}

func (s *sniffer) asLines() (reader, int, error) {
	if len(s.options.Header) > 1 {
		return nil, 0, fmt.Errorf("%s: a file of lines has one field, but `header` names %d: name one, or give the `delimiter`", s.name, len(s.options.Header))
	}
	return &lineReader{s.lineRules, append(slices.Clone(s.options.Header), "text")[0]}, s.start, nil
}

func (s *sniffer) asTable() (reader, int, error) {
	delimiters, err := s.delimiters()
	if err != nil {
		return nil, 0, err
	}
	var clean, ragged []*guess
	for _, delimiter := range delimiters {
		switch g := s.try(delimiter); {
		case len(delimiters) == 1:
			return s.accept(g)
		case !s.plausible(g):
		case g.agree == len(g.rows)-g.header:
			clean = append(clean, g)
		case s.extension != "" || delimiter == '\t':
			ragged = append(ragged, g)
		}
	}
	// A header's own delimiter counts for more than one that only fits below a supposed title.
	all := slices.Concat(clean, ragged)
	slices.SortStableFunc(all, func(a, b *guess) int { return cmp.Compare(a.rank(), b.rank()) })
	switch {
	case len(all) == 0 && s.extension == "":
		return s.asLines()
	case len(all) == 0:
		return s.accept(s.try(map[string]byte{"tsv": '\t', "csv": ','}[s.extension]))
	case len(all) > 1 && all[0].rank() == all[1].rank() && slices.Contains(clean, all[1]) && all[0].delimiter != '\t':
		return nil, 0, faultf(all[0].rows[all[0].header].start, "the delimiter is ambiguous, since both %q and %q fit every row: set `delimiter`", all[0].delimiter, all[1].delimiter)
	}
	return s.accept(all[0])
}

func (s *sniffer) delimiters() ([]byte, error) {
	named := s.options.Delimiter
	if match := separatorLine.FindSubmatch(s.data[s.start:min(len(s.data), s.start+16)]); match != nil {
		named, s.start = cmp.Or(named, string(match[1])), s.start+len(match[0])
	}
	switch {
	case named == "tab" || named == `\t` || named == "" && s.options.Layout == "tsv":
		return []byte{'\t'}, nil
	case named == "":
		return []byte("\t,;|"), nil
	case len(named) > 1 || strings.ContainsAny(named, "\"\r\n"):
		return nil, fmt.Errorf("%s: the delimiter %q is not one ASCII character other than a quote: give one such as \";\" or tab", s.name, named)
	}
	return []byte(named), nil
}

func (s *sniffer) accept(g *guess) (reader, int, error) {
	if len(s.options.Header) > 0 {
		return newTableReader(g.dialect, s.options.Header, false), s.start, nil
	}
	if len(g.rows) == 0 {
		if _, _, err := s.line(s.data, s.start); err != nil {
			return nil, 0, err
		}
		return nil, 0, fmt.Errorf("%s is empty but for blank rows: write it again", s.name)
	}
	header := g.rows[g.header]
	above := s.count(s.data[:header.start])
	if g.header > 0 {
		first := g.rows[0]
		couldBeHeader := first.word && !first.comment && !header.afterBlank && (first.cells > 1 || g.delimiter != '\t')
		if couldBeHeader || g.header > mostTitleRows || header.filled < header.cells && !header.afterBlank {
			return nil, 0, faultf(first.start, ambiguousTitle, above+1, above)
		}
		s.options.Log.Warn(fmt.Sprintf("%s: taking line %d as the header, and what is above it as a title (set `skip_lines` to say so)", s.name, above+1))
	}
	if g.header == 0 && s.options.SkipLines == nil && s.mayBeWideTitle(g) {
		below := s.count(s.data[:g.rows[1].start])
		return nil, 0, faultf(header.start, ambiguousTitle, below+1, below)
	}
	var r record
	next, err := g.parse(s.data, header.start, &r)
	if err != nil {
		return nil, 0, err
	}
	names, err := headerNames(r.cells, s.options)
	if err != nil {
		return nil, 0, faultf(header.start, "%v", err)
	}
	return newTableReader(g.dialect, names, true), next, nil
}
