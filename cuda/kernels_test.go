package cuda_test

import (
	"testing"

	"github.com/gopipe/gopipe/cuda/internal/compare"
	"github.com/gopipe/gopipe/cuda/internal/standin"
)

func TestKernelsMatchTheCPU(t *testing.T) {
	for name, options := range map[string]standin.Options{
		"plain": {}, "reversed": {Reversed: true}, "sanitized": {Sanitized: true},
	} {
		t.Run(name, func(t *testing.T) {
			standin.Run(t, options, func(t *testing.T) {
				dev, _ := open(t, 0)
				if err := compare.Run(t.Context(), dev, openCPU(t), compare.Cases()); err != nil {
					t.Fatal(err)
				}
			})
		})
	}
}
