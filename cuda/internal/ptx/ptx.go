// Package ptx reads the signatures of the kernels in PTX text.
package ptx

import (
	"regexp"
	"strconv"
	"strings"
)

// Type is a PTX type such as "u64" or "f32", or "struct" for any aggregate.
type Type string

var (
	comments = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)
	entries  = regexp.MustCompile(`\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?`)
	scalar   = regexp.MustCompile(`\.([busf]\d+)\s`)
)

// Entries returns the parameter types of each kernel, by name.
func Entries(text string) map[string][]Type {
	found := map[string][]Type{}
	for _, entry := range entries.FindAllStringSubmatch(comments.ReplaceAllString(text, " "), -1) {
		types := []Type{}
		for parameter := range strings.SplitSeq(entry[2], ",") {
			if match := scalar.FindStringSubmatch(parameter); match != nil && !strings.Contains(parameter, "[") {
				types = append(types, Type(match[1]))
			} else if strings.TrimSpace(parameter) != "" {
				types = append(types, "struct")
			}
		}
		found[entry[1]] = types
	}
	return found
}

// Accepts reports whether a parameter of type t takes an integer, or else a float, of so many bits.
func (t Type) Accepts(bits int, float bool) bool {
	width, err := strconv.Atoi(string(t[1:]))
	return err == nil && width == bits && (t[0] == 'b' || (t[0] == 'f') == float)
}
