package tokens

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// ParseLabels reads a vocabulary in id order: a token a line, each with a count or none; a JSON list;
// or a JSON or Python dict from token to id. spaceIsToken lets a line of one blank name that blank.
func ParseLabels(text string, spaceIsToken bool) ([]string, error) {
	var labels []string
	var err error
	switch body := strings.TrimSpace(text); {
	case body == "{}" || body == "[]":
	case dictStart.MatchString(body):
		labels, err = parseDict(text)
	case listStart.MatchString(body):
		if err = json.Unmarshal([]byte(body), &labels); err != nil {
			err = fmt.Errorf("it is not a JSON list of strings (%w): repair it", err)
		}
	default:
		labels, err = parseLines(text, spaceIsToken)
	}
	if err != nil {
		return nil, err
	}
	if len(labels) == 0 {
		return nil, errors.New("the vocabulary is empty: list a token a line")
	}
	return labels, nil
}

const quoted = `u?(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')`

var (
	dictStart = regexp.MustCompile(`^\{\s*(?:` + quoted + `\s*:)`)
	listStart = regexp.MustCompile(`^\[\s*(?:"(?:[^"\\\n]|\\.)*"\s*[,\]])`)
	dictEntry = regexp.MustCompile(`^\s*(` + quoted + `)\s*:\s*(\d{1,9})\s*([,}])`)
	counted   = regexp.MustCompile(`^(.+?)[ \t]+(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)[ \t]*$`)
)

func parseDict(text string) ([]string, error) {
	_, rest, _ := strings.Cut(text, "{")
	line := func() int { return 1 + strings.Count(text[:len(text)-len(strings.TrimLeft(rest, " \t\n"))], "\n") }
	byID := map[int]string{}
	for closed := false; !closed; {
		if rest, closed = strings.CutPrefix(strings.TrimLeft(rest, " \t\n"), "}"); closed {
			break
		}
		entry := dictEntry.FindStringSubmatch(rest)
		if entry == nil {
			return nil, fmt.Errorf("line %d: expected \"token\": id, or the closing brace: repair the file", line())
		}
		token, err := unquote(strings.TrimPrefix(entry[1], "u"))
		if err != nil {
			return nil, fmt.Errorf("line %d: %s has an unknown escape: repair the file", line(), entry[1])
		}
		id, _ := strconv.Atoi(entry[2]) // the pattern admits only what fits
		other, taken := byID[id]
		switch {
		case !taken:
			byID[id] = token
		case isBoundary(other) && isBoundary(token):
			// RETURNN's files give <s> and </s> one id.
			byID[id] = "</s>"
		default:
			return nil, fmt.Errorf("line %d: %q and %q both have id %d: give each token its own", line(), other, token, id)
		}
		rest, closed = rest[len(entry[0]):], entry[3] == "}"
	}
	if strings.TrimSpace(rest) != "" {
		return nil, fmt.Errorf("line %d: there is text after the closing brace: remove it", line())
	}
	return inIDOrder(byID)
}

func isBoundary(token string) bool { return token == "<s>" || token == "</s>" }

// unquote reads a JSON or Python string.
func unquote(literal string) (string, error) {
	var text string
	if json.Unmarshal([]byte(literal), &text) == nil {
		return text, nil
	}
	var runes []rune
	for rest := literal[1 : len(literal)-1]; rest != ""; {
		r, _, tail, err := strconv.UnquoteChar(rest, literal[0])
		if err != nil {
			return "", err
		}
		runes, rest = append(runes, r), tail
	}
	return string(runes), nil
}

func parseLines(text string, spaceIsToken bool) ([]string, error) {
	token := func(text string) string {
		if spaceIsToken && (text == " " || text == "\t") {
			return text
		}
		return strings.Trim(text, " \t")
	}
	lines := strings.Split(text, "\n")
	for len(lines) > 0 && token(lines[len(lines)-1]) == "" {
		lines = lines[:len(lines)-1]
	}
	// The first line with a visible token decides whether tokens have a number beside them.
	first, _, _ := strings.Cut(strings.TrimLeft(text, " \t\n"), "\n")
	hasNumbers := counted.MatchString(first) || spaceIsToken && len(lines) > 1 && counted.MatchString(lines[0]) && counted.MatchString(lines[1])
	labels, numbers := make([]string, len(lines)), make([]string, len(lines))
	for i, line := range lines {
		if parts := counted.FindStringSubmatch(line); hasNumbers && parts != nil {
			line, numbers[i] = parts[1], parts[2]
		}
		switch labels[i] = token(line); {
		case labels[i] == "":
			return nil, fmt.Errorf("line %d is blank, so the ids after it are in doubt: remove it, or put a token there", i+1)
		case hasNumbers && numbers[i] == "", len(labels[i]) > 1 && strings.ContainsAny(labels[i], " \t"):
			return nil, fmt.Errorf("line %d: %.60q does not fit: every line must be one token, or every line a token and a number; remove any title, or use JSON", i+1, lines[i])
		}
	}
	return byOwnIDs(labels, numbers)
}

// byOwnIDs reorders labels where the numbers beside them are ids, as in Kaldi's tables. Counts and
// scores are told from ids by falling.
func byOwnIDs(labels, numbers []string) ([]string, error) {
	byID := map[int]string{}
	falling, previous := true, math.MaxInt
	for i, number := range numbers {
		id, err := strconv.Atoi(number)
		if err != nil || id < 0 {
			return labels, nil //nolint:nilerr // only whole numbers can be ids
		}
		byID[id], falling, previous = labels[i], falling && id <= previous, id
	}
	if _, hasZero := byID[0]; falling && !hasZero || len(byID) < len(labels) {
		return labels, nil
	}
	return inIDOrder(byID)
}

func inIDOrder(byID map[int]string) ([]string, error) {
	labels := make([]string, len(byID))
	for id := range labels {
		var known bool
		if labels[id], known = byID[id]; !known {
			return nil, fmt.Errorf("no token has id %d: number the tokens from 0 without gaps", id)
		}
	}
	return labels, nil
}
