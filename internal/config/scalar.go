package config

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Scalars are typed here by YAML 1.2's rules, because the parser takes 3e-3 for text and 010 for 8.

var decimal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(_[0-9]+)*(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
})

// exactInFloat bounds the whole numbers that a float64 holds without rounding.
const exactInFloat = 1 << 53

func isNullText(text string) bool {
	return text == "" || text == "~" || text == "null" || text == "Null" || text == "NULL"
}

// typed returns a scalar as a bool, an int, a uint64 too large for an int, a float64 or a string.
func (v *value) typed() any {
	if v.quoted {
		return v.text
	}
	switch v.text {
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	case ".inf", ".Inf", ".INF", "+.inf":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	}
	digits, base := strings.ReplaceAll(v.text, "_", ""), 10
	if strings.HasPrefix(v.text, "0x") || strings.HasPrefix(v.text, "0o") {
		base = 0
	} else if !decimal().MatchString(v.text) {
		return v.text
	}
	if n, err := strconv.ParseInt(digits, base, 0); err == nil {
		return int(n)
	}
	if n, err := strconv.ParseUint(digits, base, 64); err == nil {
		return n
	}
	if x, err := strconv.ParseFloat(digits, 64); err == nil && base == 10 {
		return x
	}
	return v.text
}

// whole is typed, with a float such as 1e6 turned into the int that it equals.
func (v *value) whole() any {
	typed := v.typed()
	if x, ok := typed.(float64); ok && x == math.Trunc(x) && math.Abs(x) < exactInFloat {
		return int(x)
	}
	return typed
}

func (v *value) canonicalScalar() string {
	switch typed := v.whole().(type) {
	case bool:
		return strconv.FormatBool(typed)
	case int:
		return strconv.Itoa(typed)
	case uint64:
		return strconv.FormatUint(typed, 10)
	case float64:
		return strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf").Replace(strconv.FormatFloat(typed, 'g', -1, 64))
	}
	return strconv.Quote(v.text)
}
