package tokens

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var vocabularies = map[string]string{
	"a\n7\nö\n\n":                          `["a" "7" "ö"]`,
	"a 90\n7 8\nö 8":                       `["a" "7" "ö"]`,
	"a\t0\n7\t-1.5\nö\t-2e-05\n":           `["a" "7" "ö"]`,
	"ö 2\na 0\n7 1\n":                      `["a" "7" "ö"]`,
	" a \n  7\n ö\t\n":                     `["a" "7" "ö"]`,
	`["a", "7", "\u00f6"]`:                 `["a" "7" "ö"]`,
	`{"ö": 2, "a": 0, "7": 1}`:             `["a" "7" "ö"]`,
	"{\n'a': 0,\n\"7\": 1,\nu'\\xf6': 2,}": `["a" "7" "ö"]`,
	`{'<s>': 0, '</s>': 0, 'it\'s': 1}`:    `["</s>" "it's"]`,
	"[PAD]\n{\n\"\n":                       `["[PAD]" "{" "\""]`,
	"{\n}\n":                               `["{" "}"]`,
}

func TestVocabularyFormats(t *testing.T) {
	for text, want := range vocabularies {
		if labels, err := ParseLabels(text, false); err != nil || fmt.Sprintf("%q", labels) != want {
			t.Errorf("%q: got %q, %v; want %s", text, labels, err, want)
		}
	}
	for _, text := range []string{"a\n \nb\n", "a 9\n  5\nb 3\n", "a\t0\n \t1\nb\t2"} {
		if labels, err := ParseLabels(text, true); err != nil || !slices.Equal(labels, []string{"a", " ", "b"}) {
			t.Errorf("characters %q: got %q, %v", text, labels, err)
		}
	}
}

func TestDoubtfulVocabulariesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\n":                   "empty",
		"a\n\nb":               "line 2 is blank",
		"My words\na":          "line 1",
		"token\na 3\nb 2":      "line 2",
		"a 0\nb 1\nc 5":        "no token has id 2",
		`{"a": 0, "b": 2}`:     "no token has id 1",
		"{'a': 0,\n'b': 0}":    `line 2: "a" and "b" both have id 0`,
		"{'a': 0,\n'b': 1,\n'": "line 3",
		`{"a": 0} x`:           "after the closing brace",
		`["a", "b"`:            "not a JSON list",
	} {
		if _, err := ParseLabels(text, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzLabels(f *testing.F) {
	for text := range vocabularies {
		f.Add(text, false)
	}
	f.Fuzz(func(t *testing.T, text string, chars bool) {
		labels, err := ParseLabels(text, chars)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		saved, _ := json.Marshal(labels)
		if again, err := ParseLabels(string(saved), chars); err != nil || !slices.Equal(again, labels) {
			t.Fatalf("%q reads back as %q, %v", labels, again, err)
		}
	})
}
