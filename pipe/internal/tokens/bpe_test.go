package tokens

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func pieces(t *testing.T, codesText, text string) string {
	t.Helper()
	codes, err := ParseCodes(codesText)
	if err != nil {
		t.Fatal(err)
	}
	return string(bytes.Join(new(Splitter).Pieces([]byte(text), codes), []byte(" ")))
}

func TestPiecesInBothVersions(t *testing.T) {
	for _, c := range [][3]string{
		{"#version: 0.2\na a\nö b</w>\n", "aaaaa öb öbb a", "aa@@ aa@@ a öb ö@@ b@@ b a"},
		{"b </w>\nö b</w>\n", "öb öbb a", "öb ö@@ b@@ b a"},
	} {
		if got := pieces(t, c[0], c[1]); got != c[2] {
			t.Errorf("%q: got %q, want %q", c[0], got, c[2])
		}
	}
}

// plainPieces applies the first merge in the list that applies, and starts over.
func plainPieces(merges [][2]string, word string) string {
	symbols := strings.Split(word, "")
	symbols[len(symbols)-1] += endOfWord
	for m := 0; m < len(merges); m++ {
		before := len(symbols)
		for i := 0; i+1 < len(symbols); i++ {
			if [2]string(symbols[i:]) == merges[m] {
				symbols = slices.Replace(symbols, i, i+2, symbols[i]+symbols[i+1])
			}
		}
		if len(symbols) < before {
			m = -1
		}
	}
	return strings.TrimSuffix(strings.Join(symbols, "@@ "), endOfWord)
}

func TestPiecesMatchThePlainAlgorithm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := func(most int) (text string) {
		for range 1 + random.IntN(most) {
			text += []string{"a", "ö"}[random.IntN(2)]
		}
		return text
	}
	for range 2000 {
		codes, merges := "#version: 0.2\n", make([][2]string, 15)
		for i := range merges {
			merges[i] = [2]string{letters(2), letters(2) + []string{"", "", endOfWord}[random.IntN(3)]}
			codes += fmt.Sprintln(merges[i][0], merges[i][1])
		}
		word := letters(12)
		if got, want := pieces(t, codes, word), plainPieces(merges, word); got != want {
			t.Fatalf("%q with %q: got %q, want %q", word, codes, got, want)
		}
	}
}

func TestTheHashFollowsTheMergesNotTheirSpacing(t *testing.T) {
	hash := func(text string) uint64 {
		codes, _ := ParseCodes(text)
		return codes.Hash
	}
	if plain := hash("a b\nc d"); plain != hash("\na  b \nc\td\n\n") || plain == hash("c d\na b") || plain == hash("#version: 0.2\na b\nc d") {
		t.Error("the hash does not follow the merges")
	}
}

func TestDoubtfulCodesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"#version: 0.2\n": "empty", "#version: 0.3\na b": "version", "#version: 0.2\na b 17": "line 2", "a b\nc d</w>": "line 2 has a merge of version 0.2",
		"My codes\n#version: 0.2\na b": "line 2",
	} {
		if _, err := ParseCodes(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzCodes(f *testing.F) {
	f.Add("#version: 0.2\na a\nö b</w>\n", "aaa öb")
	f.Add("b </w>\nö b</w>\n", " öb\tb")
	f.Fuzz(func(t *testing.T, codes, text string) {
		if _, err := ParseCodes(codes); err != nil || strings.Contains(text, "@") {
			return
		}
		if got, want := strings.ReplaceAll(pieces(t, codes, text), "@@ ", ""), strings.Join(strings.Fields(text), " "); got != want {
			t.Fatalf("joined, the pieces give %q, not %q", got, want)
		}
	})
}
