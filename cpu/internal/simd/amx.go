package simd

import "math"

// A tile is what one register of Intel's matrix unit (AMX) holds: TileSide rows of TileSide pairs of bfloat16.
// Each pair is two adjoining steps of the depth, the first in its low half.
const (
	TileSide   = 16
	TileDepth  = 2 * TileSide
	TileFloats = TileSide * TileSide
	// SquareSide is the number of rows and of columns of C that are computed together.
	SquareSide = 2 * TileSide
)

// TileLoops are the bfloat16 products of a matrix unit, which takes subnormal numbers for 0.
type TileLoops struct {
	// Claim comes before the others. It is separate because it enlarges every signal's frame in the process.
	Claim func() error
	// PackAlong rounds at most TileSide rows whose columns are the depth, and PackAcross at most TileDepth rows that
	// are the depth. Index 0 makes tiles of A, whose rows are those of C, and 1 tiles of B, whose columns are those of C.
	PackAlong, PackAcross [2]PackTiles
	Multiply              func(p *TileProduct)
}

// PackTiles stores a tile, next floats after the last, for each part of src (rows, cols) from left to right. It pads with zeros.
type PackTiles func(dst []float32, next int, src []float32, stride, rows, cols int)

// TileProduct describes C = Start + A B for a row of Squares of C, at least one.
// A is two strips and B two for each square. A strip is Steps tiles in a row, at least one.
type TileProduct struct {
	C, A, B []float32
	// Start is a matrix like C, or nil for zeros. With a stride of 0 it is a bias.
	Start                []float32
	CStride, StartStride int
	Squares, Steps       int
	// FetchRows is how many rows of the next square of C each step fetches. It changes no result.
	FetchRows int
}

// PlainTiles says what the loops do, and is far too slow for anything else.
var PlainTiles = &TileLoops{
	Claim:      func() error { return nil },
	PackAlong:  [2]PackTiles{plainPacker(false, false), plainPacker(false, true)},
	PackAcross: [2]PackTiles{plainPacker(true, false), plainPacker(true, true)},
	Multiply:   multiplyTiles,
}

func plainPacker(across, forB bool) PackTiles {
	return func(dst []float32, next int, src []float32, stride, rows, cols int) {
		width := TileDepth
		if across {
			width = TileSide
		}
		for left := 0; left < cols; left += width {
			half := func(i, k int) uint32 {
				if across {
					i, k = k, i
				}
				if i >= rows || left+k >= cols {
					return 0
				}
				return bfloat16Bits(src[i*stride+left+k])
			}
			for at := range TileFloats {
				i, pair := at/TileSide, at%TileSide
				if forB {
					i, pair = pair, i
				}
				dst[left/width*next+at] = math.Float32frombits(half(i, 2*pair+1)<<16 | half(i, 2*pair))
			}
		}
	}
}

func multiplyTiles(p *TileProduct) {
	strip := p.Steps * TileFloats
	for i := range SquareSide {
		for j := range p.Squares * SquareSide {
			var sum float32
			if p.Start != nil {
				sum = p.Start[i*p.StartStride+j]
			}
			rowOfA, columnOfB := p.A[i/TileSide*strip+i%TileSide*TileSide:], p.B[j/TileSide*strip+j%TileSide:]
			for pair := range p.Steps * TileSide {
				a, b := math.Float32bits(rowOfA[pair/TileSide*TileFloats+pair%TileSide]), math.Float32bits(columnOfB[pair*TileSide])
				sum += math.Float32frombits(a<<16)*math.Float32frombits(b<<16) + math.Float32frombits(a&^0xffff)*math.Float32frombits(b&^0xffff)
			}
			p.C[i*p.CStride+j] = sum
		}
	}
}
