package cpu

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/internal/suggest"
)

const setVariable = "GOPIPE_CPU"

var setNames = []string{"plain", "avx2", "avx512", "avx512bf16", "amx"}

func init() {
	device.Register(device.Driver{Name: "cpu", Count: func() (int, error) { return 1, nil }, Open: Open, Doctor: doctor})
}

func chosenSet() (*simd.Set, error) { return choose(os.Getenv(setVariable), simd.Supported()) }

func choose(name string, supported []*simd.Set) (*simd.Set, error) {
	if name == "" {
		return supported[len(supported)-1], nil
	}
	if i := slices.Index(names(supported), name); i >= 0 {
		return supported[i], nil
	}
	if slices.Contains(setNames, name) {
		return nil, fmt.Errorf("%s=%s: this processor or build cannot run those kernels: unset it, or use one of: %s",
			setVariable, name, strings.Join(names(supported), ", "))
	}
	return nil, fmt.Errorf("%s=%s: unknown kernel set: %s", setVariable, name, suggest.Fix(name, setNames))
}

func names(sets []*simd.Set) []string {
	list := make([]string, len(sets))
	for i, set := range sets {
		list[i] = set.Name
	}
	return list
}
