package lines

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
)

func zipped(text string) string {
	var content bytes.Buffer
	writer := gzip.NewWriter(&content)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return content.String()
}

var savedForms = []string{
	"a\nö\n", "\ufeffa\r\nö\r\n", "a\rö\r", "\xff\xfea\x00\n\x00\xf6\x00\n\x00", "\xfe\xff\x00a\x00\n\x00\xf6\x00\n", zipped("a\nö\n"),
}

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	for _, content := range savedForms {
		if text, err := Decode([]byte(content)); text != "a\nö\n" || err != nil {
			t.Errorf("%q: got %q, %v", content, text, err)
		}
	}
}

func TestWhatIsNotTextIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"a\n\xf6\n": "line 2 is not UTF-8", "a\x00\n\x00": "line 1 is not UTF-8", "\xff\xfea": "truncated", zipped("abc")[:15]: "truncated",
		"version https://git-lfs.github.com/spec/v1\n": "Git LFS pointer",
	} {
		if _, err := Decode([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, content := range savedForms {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if text, err := Decode(content); err == nil && (!utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00")) {
			t.Fatalf("got %q", text)
		}
	})
}
