package cuda_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cuda"
	"github.com/gopipe/gopipe/cuda/internal/compare"
	"github.com/gopipe/gopipe/cuda/internal/kernels"
	"github.com/gopipe/gopipe/cuda/internal/ptx"
	"github.com/gopipe/gopipe/cuda/internal/standin"
	"github.com/gopipe/gopipe/device"
)

// Run checks each launch against the PTX, so the comparison covers every argument list if it launches every kernel.
// The doctor's test runs it a third time, forwards and unsanitized.
func TestKernelsMatchTheCPU(t *testing.T) {
	for name, options := range map[string]standin.Options{"reversed": {Reversed: true}, "sanitized": {Sanitized: true}} {
		t.Run(name, func(t *testing.T) { standin.Run(t, options, compareEveryKernel) })
	}
}

func compareEveryKernel(t *testing.T) {
	traced := startTrace(t)
	dev, _ := open(t, 0)
	reference := openCPU(t)
	for _, dtype := range kernels.Types {
		cases := slices.DeleteFunc(compare.Cases(), func(c compare.Case) bool { return c.Type != dtype })
		before := len(traced())
		check(t, compare.Run(t.Context(), dev, reference, cases))
		if dtype == device.Float32 {
			// In float32, only TF32 pads its products.
			padded := slices.DeleteFunc(cases, func(c compare.Case) bool { return !strings.Contains(c.Name, "with padding") })
			withTF32 := must(cuda.Open(device.Options{TF32: true}))
			check(t, compare.Run(t.Context(), withTF32, reference, padded))
			check(t, withTF32.Close())
		}
		launched := traced()[before:]
		for name := range ptx.Entries(must(kernels.PTX(dtype))) {
			// A conversion from float32 to float32 needs only one of its two kernels.
			if unused := name == "from_float32" && dtype == device.Float32; !unused && !slices.Contains(launched, "run "+name) {
				t.Errorf("no case runs %s for %v", name, dtype)
			}
		}
	}
}

var kernelName = regexp.MustCompile(`device\.Kernel\{Name: "(\w+)"`)

func TestEveryKernelOfTheContractHasACase(t *testing.T) {
	// The contract lets a device do without these.
	names := []string{"pack_weight", "packed_linear", "feed_forward", "feed_forward_grad", "prefetch", "squares", "clip_by_squares"}
	for _, c := range compare.Cases() {
		names = append(names, strings.FieldsFunc(c.Name, func(r rune) bool { return r == ' ' || r == ',' })...)
	}
	found := 0
	for _, file := range append(must(filepath.Glob("../device/kernel/*.go")), must(filepath.Glob("../internal/special/*.go"))...) {
		for _, match := range kernelName.FindAllSubmatch(must(os.ReadFile(file)), -1) {
			if found++; !slices.Contains(names, string(match[1])) {
				t.Errorf("%s has no case: add its CUDA kernel, and a case in internal/compare", match[1])
			}
		}
	}
	if found == 0 {
		t.Error("found no kernels")
	}
}
