package pyliteral

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]any{
		` {'a': [1, -2.5e1, None,], "b": (True, False)} `: map[string]any{"a": []any{int64(1), -25.0, nil}, "b": []any{true, false}},
		`dict(files=['größe.hdf'], n=1_000)`:              map[string]any{"files": []any{"größe.hdf"}, "n": int64(1000)},
		`'it\'s \"\xe4\u8a9e\n\d\\'`:                      "it's \"ä語\n\\d\\",
		`' a'`:                                            " a",
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func TestErrorsGiveThePlace(t *testing.T) {
	for text, want := range map[string]string{
		`{'ä': glob('*')}`:       `character 7: expected a string, number, list or dict, found "glob('*')}"`,
		`{'a' 1}`:                `character 6: expected ":"`,
		`[1 2]`:                  `character 4: expected "," or "]"`,
		`'a`:                     "expected a closing '",
		`{a: 1}`:                 "expected a quoted string",
		`[] x`:                   "expected the end",
		`nan`:                    "expected a string",
		strings.Repeat("[", 100): "at most 32 levels",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{'class': 'HDFDataset', 'files': ["a\x41", dict(b=(1, 2.0))]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse(text); err != nil && !strings.HasPrefix(err.Error(), "at character ") {
			t.Errorf("an error without a place: %v", err)
		}
		if got, err := Parse(strconv.Quote(text)); utf8.ValidString(text) && (err != nil || got != text) {
			t.Errorf("the quoted text came back as %q, %v", got, err)
		}
	})
}
