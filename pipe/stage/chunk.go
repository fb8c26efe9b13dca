package stage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gopipe/gopipe/pipe"
)

// Chunk replaces each example by pieces of Size steps that start at 0, Step, 2 Step and so on.
// The last ones are shorter. Each keeps the example's tag and its other fields.
type Chunk struct {
	Size int `yaml:"size"`
	// Step defaults to Size.
	Step int `yaml:"step"`
	// MinSize leaves out shorter chunks.
	MinSize int `yaml:"min_size"`
	// Fields are cut together. They default to all numeric sequences that are not in Sizes.
	Fields []string `yaml:"fields"`
	// Sizes gives the size of a chunk in further fields, which run at another rate.
	Sizes map[string]int `yaml:"sizes"`
}

// Bind implements pipe.Stage.
func (c Chunk) Bind(ctx context.Context, v *pipe.View) error {
	step := cmp.Or(c.Step, c.Size)
	if c.Size < 1 || step < 1 || max(c.Size, step) > math.MaxInt32 || c.MinSize < 0 || c.MinSize > c.Size {
		return fmt.Errorf("chunks of size %d, step %d and min_size %d: give a positive size and step, and a min_size up to the size", c.Size, step, c.MinSize)
	}
	fields := c.Fields
	if fields == nil {
		fields = numericSequences(v)
	}
	var cuts []pipe.Chunking
	for i, field := range fields {
		if _, ownRate := c.Sizes[field]; !ownRate && !slices.Contains(fields[:i], field) {
			cuts = append(cuts, pipe.Chunking{Field: field, Size: c.Size, Step: step})
		}
	}
	if cuts == nil {
		return fmt.Errorf("no sequence is cut into chunks of size %d: name one in fields, and leave it out of sizes", c.Size)
	}
	for _, field := range slices.Sorted(maps.Keys(c.Sizes)) {
		size := c.Sizes[field]
		if size*step%c.Size != 0 {
			return fmt.Errorf("chunks of field %q would start every %g steps: choose sizes and a step that make this a whole number", field, float64(size*step)/float64(c.Size))
		}
		cuts = append(cuts, pipe.Chunking{Field: field, Size: size, Step: size * step / c.Size})
	}
	return v.Chunk(ctx, c.MinSize, cuts...)
}
