package cpu

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/cpu/internal/simd"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

func logSumExp(x []float64) float64 {
	total := 0.0
	for _, v := range x {
		total += math.Exp(v)
	}
	return math.Log(total)
}

func TestTopK(t *testing.T) {
	for _, shape := range shapes {
		for _, k := range []int{1, 7, 100} {
			k = min(k, shape.cols)
			verify(t, fmt.Sprint(shape, " best ", k), func(f *fixture) {
				x, ids, logProbs := f.random(shape.rows*shape.cols), f.ids(shape.rows*k, 1), f.output(shape.rows*k)
				for i, value := range floats(x) {
					if i/shape.cols%2 == 0 {
						floats(x)[i] = float32(int(value*40)) / 8 // Coarse values tie.
					}
				}
				launch(f, special.TopK{IDs: ids, LogProbs: logProbs, X: x, Rows: shape.rows, Cols: shape.cols, K: k})
				var wantIDs []int32
				var want []float64
				for values := range slices.Chunk(doubles(x), max(shape.cols, 1)) {
					order := make([]int32, len(values))
					for i := range order {
						order[i] = int32(i)
					}
					slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(values[b], values[a]) })
					logSum := logSumExp(values)
					for _, col := range order[:k] {
						wantIDs, want = append(wantIDs, col), append(want, values[col]-logSum)
					}
				}
				if !slices.Equal(ints(ids), wantIDs) {
					f.Fatalf("ids %v, want %v", ints(ids), wantIDs)
				}
				f.near("LogProbs", logProbs, want, 2e-6)
			})
		}
	}
}

func TestTopKShowsNaNAndKeepsItsColumnsInRange(t *testing.T) {
	eachSet(t, func(t *testing.T, set *simd.Set) {
		f := &fixture{T: t, stream: testStream(t, set, 1)}
		x, ids, logProbs := f.of(nan, nan, nan, nan, 1, 2, 3, 2, nan, minusInfinity, 0, minusInfinity), f.ints(make([]int32, 8)...), f.output(8)
		launch(f, special.TopK{IDs: ids, LogProbs: logProbs, X: x, Rows: 4, Cols: 3, K: 2})
		if want := []int32{0, 1, 2, 1, 0, 1, 1, 0}; !slices.Equal(ints(ids), want) {
			t.Errorf("ids %v, want %v", ints(ids), want)
		}
		f.near("LogProbs", logProbs, append(slices.Repeat([]float64{math.NaN()}, 6), 0, math.Inf(-1)), 0)
	})
}

func TestAttendOnce(t *testing.T) {
	const keyRows = 90
	starts, lengths := []int32{0, 0, 5, 7, 20, 3}, []int32{5, 5, 0, 1, 70, 9}
	for _, size := range [][2]int{{1, 1}, {2, 7}, {5, 32}, {9, 72}} {
		for _, indexed := range []bool{false, true} {
			verify(t, fmt.Sprint(size, indexed), func(f *fixture) {
				heads, dim := size[0], size[1]
				width, stride := heads*dim, heads*dim+3
				strided := func(rows int) kernel.Strided { return kernel.Strided{Data: f.input(rows * stride), Stride: stride} }
				k := special.AttendOnce{
					Y: f.output(len(starts) * width), Q: strided(len(starts)), K: strided(keyRows), V: strided(keyRows), KeyRows: keyRows, Heads: heads, HeadDim: dim,
					Keys: kernel.Layout{Sequences: len(starts), Rows: keyRows, Longest: 70, Starts: f.ints(starts...), Lengths: f.ints(lengths...)},
				}
				if indexed {
					k.Index = f.ids(keyRows, keyRows)
				}
				launch(f, k)
				q, keys, values, want := doubles(k.Q.Data), doubles(k.K.Data), doubles(k.V.Data), make([]float64, k.Y.Len())
				for i := range len(starts) * heads {
					query, col := i/heads, i%heads*dim
					at := func(key int) int {
						if key += int(starts[query]); indexed {
							key = int(ints(k.Index)[key])
						}
						return key*stride + col
					}
					scores := make([]float64, lengths[query])
					for key := range scores {
						for d := range dim {
							scores[key] += q[query*stride+col+d] * keys[at(key)+d] / math.Sqrt(float64(dim))
						}
					}
					logSum := logSumExp(scores)
					for key, score := range scores {
						for d := range dim {
							want[query*width+col+d] += math.Exp(score-logSum) * values[at(key)+d]
						}
					}
				}
				f.near("Y", k.Y, want, 5e-6)
			})
		}
	}
}
