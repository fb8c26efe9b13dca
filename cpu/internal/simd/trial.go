package simd

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

// Check compares set's loops with the plain ones on small inputs. It is loose enough for any order of sums.
func Check(set *Set) error {
	const tolerance = 1e-4
	if err := checkTiles(set, nil, tolerance); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(loopCases)) {
		for _, n := range []int{1, 8, 16, 47, 157} {
			if err := agree(set, nil, tolerance, func(r *trial) { loopCases[name].run(r, n) }); err != nil {
				return fmt.Errorf("%s of %d elements: %w", name, n, err)
			}
		}
	}
	return nil
}

type loopCase struct {
	// tolerance is what the tests allow.
	tolerance float64
	run       func(r *trial, n int)
}

// trial gives one set its inputs, and keeps them so that two sets' can be compared afterwards.
type trial struct {
	*Set
	rng *rand.Rand
	// place moves an input to where it is used. If it is nil, a margin after each input is compared too.
	place  func([]float32) []float32
	slices [][]float32
}

func (r *trial) random(n int) []float32 {
	const margin = 16
	size := n
	if r.place == nil {
		size += margin
	}
	values := make([]float32, size)
	for i := range values {
		values[i] = 4*r.rng.Float32() - 2
	}
	if r.place != nil {
		values = r.place(values)
	}
	r.keep(values...)
	return values[:n]
}

func (r *trial) keep(values ...float32) { r.slices = append(r.slices, values) }

// agree requires run to leave the same in every slice with set as with Plain, within tolerance * (1 + |x|).
func agree(set *Set, place func([]float32) []float32, tolerance float64, run func(*trial)) error {
	got, want := &trial{Set: set, place: place}, &trial{Set: Plain, place: place}
	for _, r := range []*trial{got, want} {
		r.rng = rand.New(rand.NewPCG(3, 4))
		run(r)
	}
	for i, slice := range want.slices {
		for j, x := range slice {
			if y := got.slices[i][j]; !(math.Abs(float64(x-y)) <= tolerance*(1+math.Abs(float64(x)))) {
				return fmt.Errorf("element %d of slice %d is %v, and %v in plain Go", j, i, y, x)
			}
		}
	}
	return nil
}

// checkTiles reaches each height and width of tile, whole and masked.
func checkTiles(set *Set, place func([]float32) []float32, tolerance float64) error {
	for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, NarrowRows, NarrowRows + 1, 3*NarrowRows + 1} {
		for i, cols := range []int{1, 7, 8, 9, 16, 17, 32, 43, 48, 63, 64, 131} {
			depth := 1 + (rows+2*i)%9
			err := agree(set, place, tolerance, func(r *trial) {
				p := Product{CStride: cols + 3, AStride: depth + 1, AStep: 1, BStep: cols + 2, BPanel: r.Panel, Rows: rows, Cols: cols, Depth: depth}
				if i%3 == 0 {
					p.AStride, p.AStep = 1, rows+1
				}
				if i%4 == 1 {
					p.More, p.CNext, p.ANext, p.BNext = 2, rows*p.CStride, 3, 5
				}
				p.A, p.B = r.random((rows-1)*p.AStride+(depth-1)*p.AStep+1+p.More*p.ANext), r.random(depth*p.BStep-2+p.More*p.BNext)
				p.Ahead = new(Lookahead)
				p.Ahead.AddColumns(p.B, 1, 2, 0)
				for variant := range 4 {
					if p.C, p.Add = r.random(rows*p.CStride-3+p.More*p.CNext), variant%2 == 1; variant == 2 {
						p.Bias = r.random(cols)
					}
					r.Multiply(&p)
				}
			})
			if err != nil {
				return fmt.Errorf("the tiles of Multiply, at %dx%dx%d: %w", rows, cols, depth, err)
			}
		}
	}
	return nil
}
