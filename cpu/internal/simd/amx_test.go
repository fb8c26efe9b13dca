package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/cpu/internal/fence"
)

// eachMatrixUnit finds none on most processors, where package cpu's tests use the plain tiles.
func eachMatrixUnit(t *testing.T, run func(unit *TileLoops)) {
	for _, set := range Supported() {
		if set.Tiles == nil {
			continue
		}
		if err := set.Tiles.Claim(); err != nil {
			t.Fatal(err)
		}
		run(set.Tiles)
	}
}

func sameBits(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return math.Float32bits(x) == math.Float32bits(y) })
}

func TestPackedTilesHaveThePlainBits(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	special := []float32{0, 1 + 1./256, 1 + 3./256, math.MaxFloat32, float32(math.Inf(-1)), math.Float32frombits(0x7f80_0001)}
	compare := func(got, want PackTiles, height int) {
		for rows := 1; rows <= height; rows++ {
			for _, cols := range []int{1, 15, 16, 17, 31, 32, 33, 70} {
				const next = TileFloats + 16
				stride := cols + rng.IntN(3)
				src := make([]float32, (rows-1)*stride+cols)
				for i := range src {
					if src[i] = float32(rng.NormFloat64()); i%7 == 3 {
						src[i] = special[rng.IntN(len(special))]
					}
				}
				a, b := slices.Repeat([]float32{7}, 6*next), slices.Repeat([]float32{7}, 6*next)
				got(a, next, fence.Copy(t, src), stride, rows, cols)
				if want(b, next, src, stride, rows, cols); !sameBits(a, b) {
					t.Fatalf("the tiles of %d rows of at most %d, and %d columns, differ", rows, height, cols)
				}
			}
		}
	}
	eachMatrixUnit(t, func(unit *TileLoops) {
		for operand := range 2 {
			compare(unit.PackAlong[operand], PlainTiles.PackAlong[operand], TileSide)
			compare(unit.PackAcross[operand], PlainTiles.PackAcross[operand], TileDepth)
		}
	})
}

// Small whole numbers have exact sums in any order.
func TestTileProductsOfWholeNumbersAreExact(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	whole := func() float32 { return float32(rng.IntN(17) - 8) }
	filled := func(n int, value func() float32) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i] = value()
		}
		return fence.Copy(t, values)
	}
	pair := func() float32 { return math.Float32frombits(math.Float32bits(whole()) | math.Float32bits(whole())>>16) }
	eachMatrixUnit(t, func(unit *TileLoops) {
		for trial := range 27 {
			p := TileProduct{Squares: 1 + trial%3, Steps: 1 + trial/3%3}
			p.CStride = p.Squares*SquareSide + trial%2
			p.A, p.B = filled(2*p.Steps*TileFloats, pair), filled(2*p.Squares*p.Steps*TileFloats, pair)
			p.C = filled(SquareSide*p.CStride-trial%2, whole)
			switch trial / 9 {
			case 1:
				p.Start = filled(p.Squares*SquareSide, whole)
			case 2:
				p.Start, p.StartStride = p.C, p.CStride
			}
			want := p
			want.C = slices.Clone(p.C)
			PlainTiles.Multiply(&want)
			if unit.Multiply(&p); !slices.Equal(p.C, want.C) {
				t.Fatalf("trial %d: %d squares of %d steps differ", trial, p.Squares, p.Steps)
			}
		}
	})
}
