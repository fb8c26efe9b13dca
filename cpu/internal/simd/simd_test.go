package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/cpu/internal/fence"
	"github.com/gopipe/gopipe/device/kernel"
)

func eachVectorSet(t *testing.T, run func(t *testing.T, set *Set)) {
	if len(Supported()) == 1 {
		t.Skip("this processor or build has only the plain loops")
	}
	for _, set := range Supported()[1:] {
		t.Run(set.Name, func(t *testing.T) { run(t, set) })
	}
}

// fenced puts each slice before a page that must not be touched.
func fenced(t *testing.T) func([]float32) []float32 {
	return func(values []float32) []float32 { return fence.Copy(t, values) }
}

func TestLoopsAgreeWithPlain(t *testing.T) {
	for name, loop := range loopCases {
		t.Run(name, func(t *testing.T) {
			eachVectorSet(t, func(t *testing.T, set *Set) {
				for _, n := range []int{0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 63, 64, 65, 127, 128, 157} {
					if err := agree(set, fenced(t), loop.tolerance, func(r *trial) { loop.run(r, n) }); err != nil {
						t.Fatalf("%d elements: %v", n, err)
					}
				}
			})
		})
	}
}

func TestEveryTile(t *testing.T) {
	eachVectorSet(t, func(t *testing.T, set *Set) {
		if err := checkTiles(set, fenced(t), 1e-6); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCheckFindsAFaultyLoop(t *testing.T) {
	for _, set := range Supported() {
		if err := Check(set); err != nil {
			t.Errorf("%s: %v", set.Name, err)
		}
		for name, spoil := range map[string]func(*Set){
			"Sum":        func(s *Set) { s.Sum = func(x []float32) float32 { return sum(x[:len(x)&^1]) } },
			"Multiply":   func(s *Set) { s.Multiply = func(p *Product) { p.Bias = nil; set.Multiply(p) } },
			"PackPanels": func(s *Set) { s.PackPanels = func([]float32, []float32, int, int, int) {} },
			// This one writes past its end.
			"Scale": func(s *Set) {
				s.Scale = func(dst, src []float32, by float32) { scale(dst[:len(dst)+1], src[:len(src)+1], by) }
			},
		} {
			faulty := *set
			spoil(&faulty)
			if err := Check(&faulty); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s with a faulty %s: %v", set.Name, name, err)
			}
		}
	}
}

func TestPacking(t *testing.T) {
	for _, set := range Supported() {
		t.Run(set.Name, func(t *testing.T) {
			r := &trial{Set: set, place: fenced(t), rng: rand.New(rand.NewPCG(5, 6))}
			for _, rows := range []int{1, 2, 5, 7, 8, 9, 16, 19, 45} {
				for _, cols := range []int{1, 3, 4, 6, 7, 8, 13, 14, 16, 48, 64, 77, 130} {
					stride, padded := cols+3, (rows+Group-1)/Group*Group
					src, transposed := r.random(rows*stride-3), r.random(cols*padded)
					panels := r.random((cols + set.Panel - 1) / set.Panel * set.Panel * rows)
					strips := r.random((cols + StripRows - 1) / StripRows * StripStep * rows)
					set.Transpose(transposed, padded, src, stride, rows, cols)
					set.PackPanels(panels, src, stride, rows, cols)
					set.PackStrips(strips, src, stride, rows, cols)
					for at := range rows * cols {
						i, j := at/cols, at%cols
						got := [...]float32{transposed[j*padded+i], panels[(j/set.Panel*rows+i)*set.Panel+j%set.Panel], strips[(j/StripRows*rows+i)*StripStep+j%StripRows]}
						if x := src[i*stride+j]; got != [...]float32{x, x, x} {
							t.Fatalf("(%d, %d) of %dx%d is %v; transposed, in panels and in strips it is %v", i, j, rows, cols, x, got)
						}
					}
				}
			}
		})
	}
}

func TestIdleMomentsReachZero(t *testing.T) {
	eachVectorSet(t, func(t *testing.T, set *Set) {
		const tiny = math.SmallestNonzeroFloat32
		m, v, velocity := []float32{tiny}, []float32{tiny}, []float32{tiny}
		set.AdamW([]float32{1}, []float32{0}, m, v, &AdamStep{Beta1: 0.9, Beta2: 0.98, Epsilon: 1e-8})
		set.SGD([]float32{1}, []float32{0}, velocity, &SGDStep{Momentum: 0.9})
		if m[0] != 0 || v[0] != 0 || velocity[0] != 0 {
			t.Errorf("the moments are %v, %v and %v", m, v, velocity)
		}
		if set.Add(m, []float32{tiny}, []float32{tiny}); m[0] != 2*tiny {
			t.Errorf("afterwards, two subnormal numbers add up to %v", m)
		}
	})
}

func TestTransposeMarks(t *testing.T) {
	var marks [SparseBlock]uint64
	rng := rand.New(rand.NewPCG(7, 8))
	for i := range marks {
		marks[i] = rng.Uint64()
	}
	transposed := marks
	Plain.TransposeMarks(transposed[:])
	for at := range SparseBlock * SparseBlock {
		if i, k := at/SparseBlock, at%SparseBlock; marks[i]>>k&1 != transposed[k]>>i&1 {
			t.Fatalf("bit %d of row %d has not moved", k, i)
		}
	}
}

// TestElementaryFunctions sweeps magnitudes from tiny to overflowing.
func TestElementaryFunctions(t *testing.T) {
	xs := []float32{0, 1e30, -1e30}
	for x := float32(1e-6); x < 200; x *= 1.01 {
		xs = append(xs, x, -x)
	}
	ones := slices.Repeat([]float32{1}, len(xs))
	eachVectorSet(t, func(t *testing.T, set *Set) {
		sweep := func(name string, relative, absolute float64, run func(s *Set, dst []float32)) {
			got, want := make([]float32, len(xs)), make([]float32, len(xs))
			run(set, got)
			run(Plain, want)
			for i, x := range want {
				if !(math.Abs(float64(got[i]-x)) <= relative*math.Abs(float64(x))+absolute) {
					t.Fatalf("%s(%v) = %v, want %v", name, xs[i], got[i], x)
				}
			}
		}
		sweep("exp of minus abs", 2.4e-7, 2e-38, func(s *Set, dst []float32) {
			for i, x := range xs {
				dst[i] = min(x, -x)
			}
			s.ExpSum(dst, dst, 0)
		})
		for a := kernel.ReLU; a < Activations; a++ {
			absolute := map[kernel.Activation][2]float64{kernel.GELU: {3e-7, 3e-7}, kernel.SiLU: {1e-35, 1e-7}}[a]
			sweep(fmt.Sprint("activation ", a), 5e-7, absolute[0]+2e-38, func(s *Set, dst []float32) { s.Activate[a](dst, xs) })
			sweep(fmt.Sprint("slope ", a), 5e-7, absolute[1]+1e-37, func(s *Set, dst []float32) { s.Slope[a](dst, ones, xs) })
		}
	})
}
