// Package pyliteral reads the Python literals in which RETURNN's users describe a dataset. It runs no code.
package pyliteral

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const deepest = 32

// Parse returns a literal as nil, bool, int64, float64, string, []any or map[string]any.
// It also accepts dict(key=value, ...).
func Parse(text string) (any, error) {
	p := parser{text: text, rest: text}
	value, err := p.value(0)
	if p.skipSpace(); err == nil && p.rest != "" {
		return nil, p.expected("the end")
	}
	return value, err
}

type parser struct{ text, rest string }

func (p *parser) expected(what string) error {
	found := "the end"
	if p.rest != "" {
		found = fmt.Sprintf("%.20q", p.rest)
	}
	return fmt.Errorf("at character %d: expected %s, found %s", len([]rune(p.text[:len(p.text)-len(p.rest)]))+1, what, found)
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace) }

func (p *parser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// word returns the name or number that comes next, without taking it.
func (p *parser) word() string {
	p.skipSpace()
	after := strings.TrimLeftFunc(p.rest, func(c rune) bool {
		return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("_.+-", c)
	})
	return p.rest[:len(p.rest)-len(after)]
}

func (p *parser) value(depth int) (any, error) {
	switch {
	case depth > deepest:
		return nil, p.expected(fmt.Sprintf("at most %d levels of brackets", deepest))
	case p.take("{"):
		return p.dict(depth, p.quoted, ":", "}")
	case p.take("dict("):
		return p.dict(depth, p.keyword, "=", ")")
	case p.take("["):
		return p.list(depth, "]")
	case p.take("("):
		return p.list(depth, ")")
	case strings.HasPrefix(p.rest, `"`) || strings.HasPrefix(p.rest, "'"):
		return p.quoted()
	}
	word := p.word()
	value, known := map[string]any{"None": nil, "True": true, "False": false}[word]
	if number, err := strconv.ParseInt(word, 0, 64); err == nil {
		value, known = number, true
	} else if number, err := strconv.ParseFloat(word, 64); err == nil && strings.ContainsAny(word, "0123456789") {
		value, known = number, true
	}
	if !known {
		return nil, p.expected("a string, number, list or dict")
	}
	p.take(word)
	return value, nil
}

// items calls item for each one up to the closing bracket.
func (p *parser) items(closing string, item func() error) error {
	for !p.take(closing) {
		if err := item(); err != nil {
			return err
		}
		if !p.take(",") && !strings.HasPrefix(p.rest, closing) {
			return p.expected(fmt.Sprintf(`"," or %q`, closing))
		}
	}
	return nil
}

func (p *parser) list(depth int, closing string) ([]any, error) {
	list := []any{}
	err := p.items(closing, func() error {
		value, err := p.value(depth + 1)
		list = append(list, value)
		return err
	})
	return list, err
}

func (p *parser) dict(depth int, readKey func() (string, error), separator, closing string) (map[string]any, error) {
	dict := map[string]any{}
	return dict, p.items(closing, func() error {
		key, err := readKey()
		if err != nil {
			return err
		}
		if !p.take(separator) {
			return p.expected(strconv.Quote(separator))
		}
		dict[key], err = p.value(depth + 1)
		return err
	})
}

func (p *parser) keyword() (string, error) {
	word := p.word()
	if word == "" {
		return "", p.expected("a name")
	}
	p.take(word)
	return word, nil
}

func (p *parser) quoted() (string, error) {
	quote := `"`
	if p.take("'") {
		quote = "'"
	} else if !p.take(quote) {
		return "", p.expected("a quoted string")
	}
	var text strings.Builder
	for !strings.HasPrefix(p.rest, quote) {
		if p.rest == "" {
			return "", p.expected("a closing " + quote)
		}
		if len(p.rest) > 1 && p.rest[0] == '\\' {
			escaped := byte('"')
			if p.rest[1] == '\'' {
				escaped = '\''
			}
			if c, _, rest, err := strconv.UnquoteChar(p.rest, escaped); err == nil {
				text.WriteRune(c)
				p.rest = rest
				continue
			}
		}
		// Python keeps a backslash that begins no escape.
		text.WriteByte(p.rest[0])
		p.rest = p.rest[1:]
	}
	p.rest = p.rest[1:]
	return text.String(), nil
}
