package sharding

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gopipe/gopipe/internal/suggest"
)

// orderSpec is a parsed order, such as "laplace:.1000:2".
type orderSpec struct {
	name string
	// nth is the number of passes that keep one order.
	nth int
	// bins is their number, unless binSize is set.
	bins, binSize int
	everyN        int
}

// mostBins bounds a number of bins, which costs time and memory however few the entries.
const mostBins = 1 << 24

// orderArguments lists what may follow each order's name.
var orderArguments = map[string][]string{
	"bucket": nil, "default": nil, "reverse": nil, "sorted": nil, "sorted_reverse": nil,
	"default_every_n": {"n"}, "random": {"nth"}, "random_sample": {"nth"},
	"laplace": {"bins", "nth"}, "sort_bin_shuffle": {"bins", "nth"}, "sort_bin_shuffle_x2": {"bins", "nth"},
}

func parseOrder(text string) (orderSpec, error) {
	if text == "" {
		text = "default"
	}
	words := strings.Split(text, ":")
	spec := orderSpec{name: words[0], nth: 1, bins: 2}
	arguments, known := orderArguments[spec.name]
	if !known {
		return spec, fmt.Errorf("unknown order %q: %s", spec.name, suggest.Fix(spec.name, slices.Collect(maps.Keys(orderArguments))))
	}
	form := strings.ToUpper(strings.Join(append([]string{""}, arguments...), ":"))
	if len(words)-1 > len(arguments) || spec.name == "default_every_n" && len(words) == 1 {
		return spec, fmt.Errorf("order %q has the wrong number of parts: write %s%s", text, spec.name, form)
	}
	for i, word := range words[1:] {
		target := map[string]*int{"n": &spec.everyN, "nth": &spec.nth, "bins": &spec.bins}[arguments[i]]
		if size, isSize := strings.CutPrefix(word, "."); isSize && target == &spec.bins {
			word, target = size, &spec.binSize
		}
		n, err := strconv.ParseInt(word, 10, 32)
		if err != nil || n < 1 {
			return spec, fmt.Errorf("order %q: %q is not a whole number above 0; write %s%s", text, word, spec.name, form)
		}
		if target == &spec.bins && n > mostBins {
			return spec, fmt.Errorf("order %q has more than %d bins: give their size instead, as in %s:.1000", text, mostBins, spec.name)
		}
		*target = int(n)
	}
	return spec, nil
}

func (s orderSpec) binsFor(n int) int {
	if s.binSize > 0 {
		return max(n/s.binSize, 2)
	}
	return s.bins
}
