package config

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// decodeText returns a file as UTF-8 with plain line ends and no byte order mark.
func decodeText(name string, data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || len(data)%2 != 0 {
			return "", place{name: name}.errorf("truncated or damaged UTF-16: save the file as UTF-8")
		}
		data = decoded
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", notText(name)
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		at := place{name, i + 1}
		lines[i] = untab(line)
		if !utf8.ValidString(line) {
			return "", at.errorf("not valid UTF-8: save the file as UTF-8")
		}
		content := strings.TrimLeft(line, " \t\u00a0")
		if content == "" || content[0] == '#' {
			continue
		}
		switch indent := line[:len(line)-len(content)]; {
		case strings.Contains(indent, "\t"):
			return "", at.errorf("indented with a tab, which YAML does not allow: indent with spaces")
		case strings.Contains(indent, "\u00a0"):
			return "", at.errorf("indented with no-break spaces, as text copied from a web page can be: indent with plain spaces")
		}
	}
	return strings.Join(lines, "\n"), nil
}

// untab removes the tabs that YAML allows between tokens but the parser takes for indentation.
// It leaves whatever follows a quote, which may be text.
func untab(line string) string {
	line = strings.TrimRight(line, " \t")
	if strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") {
		return strings.ReplaceAll(line, "\t", " ")
	}
	end := strings.IndexAny(line+`"`, `"'`)
	return strings.ReplaceAll(line[:end], "\t", " ") + line[end:]
}

// pastingFault names what copying from a page, or another keyboard layout, left in a file that does not parse.
func pastingFault(name, text string) error {
	for i, line := range strings.Split(text, "\n") {
		at := place{name, i + 1}
		line, _, _ = strings.Cut(line, "#")
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			return at.errorf("a Markdown fence is no part of YAML: remove the lines that begin with ```")
		}
		for _, r := range line {
			if plain, ok := lookalikes[r]; ok {
				return at.errorf("%+q only looks like %s: type that in its place", r, plain)
			}
		}
	}
	return nil
}

var lookalikes = map[rune]string{
	'\u00a0': "a space", '\u2009': "a space", '\u202f': "a space", '\u3000': "a space",
	'：': "a colon", '，': "a comma", '–': "a hyphen", '—': "a hyphen", '−': "a hyphen", '•': "a hyphen",
}

func notText(name string) error {
	return place{name: name}.errorf("not a text file: give a pipeline file in YAML, and name data under its source: key")
}

// utf16Order recognises UTF-16 by its byte order mark, or by a first character that is ASCII.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
		return unicode.BigEndian, false
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	}
	return unicode.BigEndian, data[0] == 0xfe && data[1] == 0xff || data[0] == 0 && data[1] != 0
}
