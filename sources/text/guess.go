package text

import (
	"bytes"
	"regexp"
	"slices"
)

// guess is the start of the text read with one delimiter.
type guess struct {
	dialect
	rows []sampledRow
	// header is the row after the title, if there is one, and agree counts the rows of its width from there.
	header, agree int
}

type sampledRow struct {
	start, cells, filled int
	afterBlank, comment  bool
	// lone marks a row whose only value is its first, and word one whose text has no spaces.
	lone, word bool
}

// rank orders guesses: tabs first, and then by how little must be a title.
func (g *guess) rank() int {
	if g.delimiter == '\t' && 2*g.agree > len(g.rows) {
		return -1
	}
	if g.agree == len(g.rows)-g.header && g.rows[g.header].afterBlank {
		return 0
	}
	return g.header
}

func (s *sniffer) plausible(g *guess) bool {
	switch {
	case len(g.rows) == 0 || g.rows[g.header].cells < 2:
		return false
	case len(s.options.Header) > 0:
		return g.rows[0].cells == len(s.options.Header)
	case g.delimiter == '\t':
		return true
	case s.extension == "csv":
		return true
	}
	return g.header == 0 || s.extension == "" && g.agree >= leastProof
}

func (s *sniffer) try(delimiter byte) *guess {
	quoted := s.options.Layout != "tsv" && (s.extension == "csv" || delimiter != '\t')
	g := s.sample(dialect{lineRules: s.lineRules, delimiter: delimiter, quoted: quoted})
	if len(g.rows) == 0 {
		return g
	}
	// The header shows habits that the values alone cannot: every name quoted, or spaces after every delimiter.
	var r record
	if _, err := (&dialect{lineRules: s.lineRules, delimiter: delimiter}).parse(s.data, g.rows[g.header].start, &r); err != nil || len(s.options.Header) > 0 {
		return g
	}
	d := g.dialect
	d.padded = len(r.cells) > 1 && !slices.ContainsFunc(r.cells[1:], func(name []byte) bool { return !bytes.HasPrefix(name, []byte(" ")) })
	d.quoted = d.quoted || s.options.Layout != "tsv" && !slices.ContainsFunc(r.cells, func(name []byte) bool {
		return len(name) < 2 || name[0] != '"' || name[len(name)-1] != '"'
	})
	if d != g.dialect {
		g = s.sample(d)
	}
	return g
}

func (s *sniffer) sample(d dialect) *guess {
	g := &guess{dialect: d}
	var r record
	afterBlank := false
	for at := s.start; at < len(s.data) && len(g.rows) < sampleRows; {
		next, err := d.parse(s.data, at, &r)
		if err != nil { // a row that does not parse fits no header
			if _, next, err = s.line(s.data, at); err != nil {
				break
			}
			r.cells, r.hasQuotes = append(r.cells[:0], s.data[at:next]), true
		}
		if r.isBlank() {
			afterBlank = len(g.rows) > 0
		} else {
			filled := r.filled()
			g.rows = append(g.rows, sampledRow{
				start: at, cells: len(r.cells), filled: filled, afterBlank: afterBlank, comment: s.data[at] == '#',
				lone: filled == 1 && !isBlank(r.cells[0]), word: !bytes.ContainsRune(bytes.TrimSpace(r.cells[0]), ' '),
			})
			afterBlank = false
		}
		at = next
	}
	if s.options.SkipLines == nil && len(s.options.Header) == 0 {
		g.header = findHeader(g.rows)
	}
	for _, row := range g.rows[g.header:] {
		if row.cells == g.rows[g.header].cells {
			g.agree++
		}
	}
	return g
}

// findHeader passes over a title: rows of one value or comments, or narrower rows that a blank row sets apart.
func findHeader(rows []sampledRow) int {
	votes, width := map[int]int{}, 0
	for _, row := range rows {
		if row.lone || row.comment {
			continue
		}
		if votes[row.cells]++; votes[row.cells] >= votes[width] {
			width = row.cells
		}
	}
	title := true
	for i, row := range rows {
		remark := row.comment && i+1 < len(rows) && (row.cells != width || !row.word)
		if row.cells == width && !row.lone && !remark {
			// A table of one column may have a few rows with a delimiter in them.
			if (title || row.afterBlank) && votes[width] > 1 && 2*votes[width] > len(rows)-i {
				return i
			}
			break
		}
		title = title && (row.lone || row.comment)
	}
	return 0
}

var plainName = regexp.MustCompile(`^\s*[\pL_][\pL\pN_.-]*\s*$`)

// mayBeWideTitle reports a first row that is as wide as the table, as "Lexicon, 2024" is above two columns,
// but that a blank row sets apart from a row that looks more like names than it does.
func (s *sniffer) mayBeWideTitle(g *guess) bool {
	holdsNames := func(row sampledRow) bool {
		var r record
		_, err := g.parse(s.data, row.start, &r)
		return err == nil && !slices.ContainsFunc(r.cells, func(cell []byte) bool { return !isBlank(cell) && !plainName.Match(cell) })
	}
	return len(g.rows) > 2 && g.rows[1].afterBlank && !g.rows[2].afterBlank && !holdsNames(g.rows[0]) && holdsNames(g.rows[1])
}
