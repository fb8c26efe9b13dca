// Package tokens cuts text into tokens, and reads the files that list them.
package tokens

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/gopipe/gopipe/internal/room"
)

// Splitter cuts text into tokens. It reuses its memory, and is not safe for concurrent use.
type Splitter struct {
	tokens [][]byte
	words  [][]byte
	// pieces holds the text of BPE tokens, and ends where each one stops.
	pieces  []byte
	ends    []int
	symbols []symbol
}

// Reserve implements room.Reserver.
func (s *Splitter) Reserve(scale room.Scale) {
	s.tokens, s.words = room.Longer(s.tokens, scale.Longest), room.Longer(s.words, scale.Longest)
	s.pieces, s.ends, s.symbols = room.Longer(s.pieces, scale.Longest), room.Longer(s.ends, scale.Longest), room.Longer(s.symbols, scale.Longest)
}

// Chars returns the code points of valid UTF-8 text. Like all results, they last until the next call.
func (s *Splitter) Chars(text []byte) [][]byte {
	s.tokens = s.tokens[:0]
	for len(text) > 0 {
		size := 1
		if text[0] >= utf8.RuneSelf {
			_, size = utf8.DecodeRune(text)
		}
		s.tokens, text = append(s.tokens, text[:size]), text[size:]
	}
	return s.tokens
}

// Whole returns the text less white space around it, unless nothing is left.
func (s *Splitter) Whole(text []byte) [][]byte {
	s.tokens = s.tokens[:0]
	if text = bytes.TrimSpace(text); len(text) > 0 {
		s.tokens = append(s.tokens, text)
	}
	return s.tokens
}

// Words returns the runs of text between white space.
func (s *Splitter) Words(text []byte) [][]byte {
	s.words = s.words[:0]
	start := 0
	for i := 0; i < len(text); {
		if text[i] > ' ' && text[i] < utf8.RuneSelf {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if unicode.IsSpace(r) {
			if i > start {
				s.words = append(s.words, text[start:i])
			}
			start = i + size
		}
		i += size
	}
	if len(text) > start {
		s.words = append(s.words, text[start:])
	}
	return s.words
}
