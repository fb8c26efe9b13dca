package text

import (
	"encoding/json"
	"regexp"
	"testing"
	"unicode/utf8"
)

// FuzzJSON compares the parser with encoding/json, apart from where it differs on purpose.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1, -2.5e+3, null], "b": {"c": true}}`, `"\u00e9\ud83d\ude00\\\/"`, `[1,]`, `-`, `1.`, `{"a" 1}`} {
		f.Add([]byte(seed))
	}
	differs := regexp.MustCompile(`NaN|Infinity|\\u[dD][89a-fA-F]`)
	f.Fuzz(func(t *testing.T, data []byte) {
		var parsed tape
		end, err := parsed.parse(data, 0, 1000)
		valid := err == nil && skipSpace(data, end) == len(data)
		if len(data) < 1000 && valid != json.Valid(data) && !differs.Match(data) {
			t.Fatalf("%q: got %v after %d bytes", data, err, end)
		}
		var want string
		if valid && utf8.Valid(data) && parsed.tokens[0].kind == jsonString && (json.Unmarshal(data, &want) != nil || want != string(parsed.bytes(0))) {
			t.Fatalf("%q: got %q, want %q", data, parsed.bytes(0), want)
		}
	})
}
