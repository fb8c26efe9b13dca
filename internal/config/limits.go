package config

import (
	"fmt"
	"os"
	"strconv"
)

// The variables that change Limits. They are not keys, since a file must not lift its own limits.
const (
	bytesVariable  = "GOPIPE_YAML_MAX_BYTES"
	valuesVariable = "GOPIPE_YAML_MAX_VALUES"
	depthVariable  = "GOPIPE_YAML_MAX_DEPTH"
)

// Limits bounds what a document may cost.
type Limits struct {
	Bytes int
	// Values and Depth count with every alias expanded.
	Values, Depth int
}

// DefaultLimits returns limits far above any real pipeline file.
func DefaultLimits() Limits { return Limits{Bytes: 16 << 20, Values: 1_000_000, Depth: 100} }

func limitsFromEnvironment() (Limits, error) {
	limits := DefaultLimits()
	for name, limit := range map[string]*int{
		bytesVariable: &limits.Bytes, valuesVariable: &limits.Values, depthVariable: &limits.Depth,
	} {
		text := os.Getenv(name)
		if text == "" {
			continue
		}
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < 1 {
			return Limits{}, fmt.Errorf("%s is %q: set it to a whole number from 1 to 2147483647", name, text)
		}
		*limit = int(n)
	}
	return limits, nil
}

func (l Limits) tooDeep(at place) error {
	return at.errorf("nested more than %d levels deep: flatten it, or raise %s", l.Depth, depthVariable)
}

func (l Limits) tooMany(at place) error {
	return at.errorf("more than %d values once aliases are expanded: use fewer, or raise %s", l.Values, valuesVariable)
}
