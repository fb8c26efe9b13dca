package tokens

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

const (
	endOfWord = "</w>"
	// continues ends every piece of a word but its last.
	continues = "@@"
	noSymbol  = -1
)

// Codes are the merges of a subword-nmt codes file. They are safe for concurrent use.
type Codes struct {
	// Hash identifies the merges, however their file was spaced.
	Hash uint64
	// endApart is true in version 0.1, where the end of a word starts as a symbol of its own.
	endApart bool
	symbols  map[string]int32
	merges   map[[2]int32]merge
}

type merge struct{ rank, result int32 }

// symbol is a piece of a word, up to byte end. next is how it merges with the one after it.
type symbol struct {
	id   int32
	end  int
	next merge
}

var noMerge = merge{rank: math.MaxInt32}

// ParseCodes reads a pair of symbols a line, most urgent first, after an optional "#version:" line.
func ParseCodes(text string) (*Codes, error) {
	c := &Codes{endApart: true, symbols: map[string]int32{}, merges: map[[2]int32]merge{}}
	started, attached := false, 0
	for i, line := range strings.Split(text, "\n") {
		pair := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
		if len(pair) == 0 {
			continue
		}
		version, isHeader := strings.CutPrefix(strings.TrimSpace(line), "#version:")
		if isHeader = isHeader && !started; isHeader {
			if version = strings.TrimSpace(version); version != "0.1" && version != "0.2" {
				return nil, fmt.Errorf("line %d: BPE codes of version %q are unknown: use subword-nmt's 0.1 or 0.2", i+1, version)
			}
			c.endApart = version == "0.1"
		}
		if started = true; isHeader {
			continue
		}
		if len(pair) != 2 || pair[0] == "#version:" {
			return nil, fmt.Errorf("line %d: %.60q is not a pair of symbols: give the file that subword-nmt learn-bpe wrote", i+1, line)
		}
		if _, known := c.symbols[pair[1]]; !known && pair[1] != endOfWord && strings.HasSuffix(pair[1], endOfWord) && attached == 0 {
			attached = i + 1
		}
		key := [2]int32{c.intern(pair[0]), c.intern(pair[1])}
		if _, known := c.merges[key]; !known {
			c.merges[key] = merge{rank: int32(i), result: c.intern(pair[0] + pair[1])}
			c.Hash = xxh3.HashStringSeed(fmt.Sprint(c.endApart, pair), c.Hash)
		}
	}
	if len(c.merges) == 0 {
		return nil, errors.New("it is empty of BPE merges: give the file that subword-nmt learn-bpe wrote")
	}
	if c.endApart && attached > 0 {
		return nil, fmt.Errorf(`line %d has a merge of version 0.2, which the first line does not declare: make that "#version: 0.2"`, attached)
	}
	return c, nil
}

func (c *Codes) intern(text string) int32 {
	id, known := c.symbols[text]
	if !known {
		id = int32(len(c.symbols))
		c.symbols[text] = id
	}
	return id
}

func (c *Codes) lookUp(text []byte) int32 {
	if id, known := c.symbols[string(text)]; known {
		return id
	}
	return noSymbol
}

func (c *Codes) mergeOf(left, right int32) merge {
	if m, known := c.merges[[2]int32{left, right}]; known {
		return m
	}
	return noMerge
}

// Pieces returns the subwords of each word of text.
func (s *Splitter) Pieces(text []byte, codes *Codes) [][]byte {
	s.pieces, s.ends = s.pieces[:0], s.ends[:0]
	for _, word := range s.Words(text) {
		s.spell(word, codes)
		s.mergeAll(codes)
		start := 0
		for _, piece := range s.symbols {
			if piece.end == start {
				continue // the end of the word, left unmerged
			}
			s.pieces = append(s.pieces, word[start:piece.end]...)
			if start = piece.end; start < len(word) {
				s.pieces = append(s.pieces, continues...)
			}
			s.ends = append(s.ends, len(s.pieces))
		}
	}
	s.tokens = s.tokens[:0]
	start := 0
	for _, end := range s.ends {
		s.tokens, start = append(s.tokens, s.pieces[start:end]), end
	}
	return s.tokens
}

// spell makes a symbol of each character of word.
func (s *Splitter) spell(word []byte, codes *Codes) {
	s.symbols = s.symbols[:0]
	var last [utf8.UTFMax + len(endOfWord)]byte
	for end := 0; end < len(word); {
		_, size := utf8.DecodeRune(word[end:])
		char := word[end : end+size]
		if end += size; end == len(word) && !codes.endApart {
			char = append(append(last[:0], char...), endOfWord...)
		}
		s.symbols = append(s.symbols, symbol{id: codes.lookUp(char), end: end})
	}
	if codes.endApart {
		s.symbols = append(s.symbols, symbol{id: codes.lookUp(append(last[:0], endOfWord...)), end: len(word)})
	}
}

// mergeAll applies the most urgent merge everywhere, from the left, until none applies.
func (s *Splitter) mergeAll(codes *Codes) {
	// A zero next is yet to be looked up: no merge has rank 0 and result 0, since its parts are interned first.
	for {
		best := noMerge
		for i := range len(s.symbols) - 1 {
			if s.symbols[i].next == (merge{}) {
				s.symbols[i].next = codes.mergeOf(s.symbols[i].id, s.symbols[i+1].id)
			}
			if s.symbols[i].next.rank < best.rank {
				best = s.symbols[i].next
			}
		}
		if best == noMerge {
			return
		}
		merged := s.symbols[:0]
		for i := 0; i < len(s.symbols); i++ {
			piece := s.symbols[i]
			if piece.next == best {
				i++
				piece = symbol{id: best.result, end: s.symbols[i].end}
				if len(merged) > 0 {
					merged[len(merged)-1].next = merge{}
				}
			}
			merged = append(merged, piece)
		}
		s.symbols = merged
	}
}
