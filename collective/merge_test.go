package collective

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func mergeAll(t *testing.T, ranks []int, parts []Array[int32], want Array[int32]) []error {
	return runRanks(newJobs(t, 0, ranks...), func(r rank) error {
		got, err := Merge(t.Context(), r.group, r.dev, r.stream, Call{"outputs", 1}, parts[r.Rank], -1)
		return errors.Join(compare("shape", err, got.Shape, want.Shape), compare("values", err, got.Values, want.Values))
	})
}

func TestMerge(t *testing.T) {
	array := func(shape []int, values ...int32) Array[int32] { return Array[int32]{shape, values} }
	for name, c := range map[string][3]Array[int32]{
		"2x5 and 3x3": {
			array([]int{2, 5}, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
			array([]int{3, 3}, 11, 12, 13, 14, 15, 16, 17, 18, 19),
			array([]int{5, 5}, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, -1, -1, 14, 15, 16, -1, -1, 17, 18, 19, -1, -1),
		},
		"a third axis": {
			array([]int{1, 2, 1}, 1, 2), array([]int{2, 1, 2}, 3, 4, 5, 6),
			array([]int{3, 2, 2}, 1, -1, 2, -1, 3, 4, -1, -1, 5, 6, -1, -1),
		},
		"a row of padding is kept":    {array([]int{2, 1}, -1, 1), array([]int{1, 2}, -1, -1), array([]int{3, 2}, -1, -1, 1, -1, -1, -1)},
		"an empty hypothesis is kept": {array([]int{1, 0}), array([]int{1, 2}, 1, 2), array([]int{2, 2}, -1, -1, 1, 2)},
		"only empty hypotheses":       {array([]int{1, 0}), array([]int{2, 0}), array([]int{3, 0})},
		"a rank with nothing":         {{}, array([]int{1, 2}, 1, 2), array([]int{1, 2}, 1, 2)},
		"nothing at all":              {},
	} {
		t.Run(name, func(t *testing.T) {
			wantNoErrors(t, mergeAll(t, []int{2}, c[:2], c[2]))
			wantNoErrors(t, mergeAll(t, []int{1, 1}, c[:2], c[2]))
			wantNoErrors(t, mergeAll(t, []int{1}, c[:1], c[0]))
		})
	}
}

func TestMergeOfRandomShapes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		parts, want := make([]Array[int32], 1+rng.IntN(4)), Array[int32]{Shape: make([]int, 1+rng.IntN(4))}
		for i := range parts {
			shape := fill(len(want.Shape), func(int) int { return rng.IntN(4) })
			parts[i] = Array[int32]{shape, fill(elements(shape), func(int) int32 { return rng.Int32() })}
			want.Shape[0] += shape[0]
			for axis := 1; axis < len(shape); axis++ {
				want.Shape[axis] = max(want.Shape[axis], shape[axis])
			}
		}
		want.Values = slices.Repeat([]int32{-1}, elements(want.Shape))
		firstRow := 0
		for _, part := range parts {
			for index, value := range part.Values {
				at, stride := 0, 1
				for axis := len(part.Shape) - 1; axis > 0; axis-- {
					at += index % part.Shape[axis] * stride
					index, stride = index/part.Shape[axis], stride*want.Shape[axis]
				}
				want.Values[at+(firstRow+index)*stride] = value
			}
			firstRow += part.Shape[0]
		}
		wantNoErrors(t, mergeAll(t, []int{len(parts)}, parts, want))
	}
}

func TestMergeFailsOnEveryRank(t *testing.T) {
	good := Array[int32]{[]int{1, 1}, []int32{1}}
	for pattern, bad := range map[string]Array[int32]{
		`rank 1 has the shape \[1\], but another rank has 2 axes`: {[]int{1}, []int32{1}},
		`rank 1 has 1 values, which do not fit its shape \[2 3\]`: {[]int{2, 3}, []int32{1}},
		`do not fit its shape \[-1 -1\]`:                          {[]int{-1, -1}, []int32{1}},
	} {
		wantErrors(t, pattern, mergeAll(t, []int{2}, []Array[int32]{good, bad}, Array[int32]{})...)
	}
}
