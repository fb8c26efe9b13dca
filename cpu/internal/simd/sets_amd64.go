//go:build !noasm

package simd

import (
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// Supported returns the sets that this processor and build can run, the fastest last.
func Supported() []*Set { return supported() }

var supported = sync.OnceValue(func() []*Set {
	sets, has := []*Set{Plain}, &cpu.X86
	// Package cpu does not report F16C, which every processor with AVX2 and FMA has.
	if !has.HasAVX2 || !has.HasFMA || !has.HasBMI1 {
		return sets
	}
	narrow := assembly{Set: *Plain}.with("avx2", 8, 16, loopsAVX2)
	sets = append(sets, narrow.complete())
	if has.HasAVX512F && has.HasAVX512DQ && has.HasAVX512VL && has.HasBMI2 {
		wide := narrow.with("avx512", 16, 64, loopsAVX512)
		wide.Strided = true
		sets = append(sets, wide.complete())
		if has.HasAVX512BF16 {
			sets = withPairs(sets, wide)
		}
		if has.HasAMXTile && has.HasAMXBF16 && has.HasAVX512BF16 && has.HasAVX512BW && systemHasTiles() {
			tiled := wide.complete()
			wide.matrixUnit.Claim = claimTiles
			tiled.Name, tiled.Tiles = "amx", &wide.matrixUnit
			sets = append(sets, tiled)
		}
	}
	return sets
})

// withPairs adds the set that uses VDPBF16PS. It is the fastest only on AMD's processors: Intel's Golden Cove
// takes as long for one as for four FMAs, which do twice its work.
func withPairs(sets []*Set, wide *assembly) []*Set {
	pairs, place := wide.complete(), len(sets)-1
	pairs.Name, pairs.MultiplyPairs = "avx512bf16", func(p *Product) { wide.multiply(&wide.pairTiles, p) }
	if cpuid.CPU.VendorID == cpuid.AMD {
		place++
	}
	return slices.Insert(sets, place, pairs)
}

// assembly is what the generated code provides. Its conversions take only whole Groups.
type assembly struct {
	Set
	lanes            int
	tiles, pairTiles tileTable
	matrixUnit       TileLoops
	// transposeLines is nil where a vector is less than a line.
	transposeGroup, transposeLines func(dst *float32, dstStride int, src *float32, srcStride, rows, cols int)
}

// The generated files add to these what puts each family's loops in place.
var loopsAVX2, loopsAVX512 []func(*assembly)

// with returns a copy of a in which loops replace those that they have.
func (a assembly) with(name string, lanes, panel int, loops []func(*assembly)) *assembly {
	a.Name, a.Base, a.lanes, a.Panel = name, name, lanes, panel
	for _, use := range loops {
		use(&a)
	}
	return &a
}

// tileTable is indexed by vectors and rows, each less one.
type tileTable [4][NarrowRows]struct{ whole, masked tile }

type tile func(c, a, b, bias *float32, p *Product, cols, count, cNext, aNext, bNext int)

// complete returns the set, with the edges that the generated code leaves to Go.
func (a *assembly) complete() *Set {
	s := a.Set
	s.Multiply, s.Transpose = func(p *Product) { a.multiply(&a.tiles, p) }, a.transpose
	s.MultiplyPairs = nil
	s.ToBFloat16, s.FromBFloat16 = withTail(a.ToBFloat16, toBFloat16), withTail(a.FromBFloat16, fromBFloat16)
	s.ToFloat16, s.FromFloat16 = withTail(a.ToFloat16, toFloat16), withTail(a.FromFloat16, fromFloat16)
	s.FixedAdd = func(total []int64, x []float32, limit float32) bool {
		n := len(total) / Group * Group
		inGroups, inTail := a.FixedAdd(total[:n], x, limit), fixedAdd(total[n:], x[n:], limit)
		return inGroups || inTail
	}
	s.FixedToFloat = func(x []float32, total []int64) {
		n := len(x) / Group * Group
		a.FixedToFloat(x[:n], total)
		fixedToFloat(x[n:], total[n:])
	}
	return &s
}

func withTail[D, S any](groups, tail func([]D, []S, float32)) func([]D, []S, float32) {
	return func(dst []D, src []S, scale float32) {
		n := len(dst) / Group * Group
		groups(dst[:n], src, scale)
		tail(dst[n:], src[n:], scale)
	}
}

func (a *assembly) multiply(table *tileTable, p *Product) {
	// Masks and shifts stand in for division by these powers of two, which would show on tiny products.
	edge, shift := p.Cols&(a.Panel-1), bits.TrailingZeros(uint(a.lanes))
	whole, most := p.Cols-edge, StripRows
	if p.Cols <= a.Panel/2 {
		most = NarrowRows
	}
	var edgeOfB, edgeOfBias *float32
	if edge > 0 {
		edgeOfB = &p.B[whole>>bits.TrailingZeros(uint(a.Panel))*p.BPanel]
		edgeOfBias = unsafe.SliceData(p.Bias[min(whole, len(p.Bias)):])
	}
	for i := 0; i < p.Rows; {
		rows, strips := p.Rows-i, 1
		count, cNext, aNext, bNext := 1+p.More, p.CNext, p.ANext, p.BNext
		switch {
		case rows <= most:
		case rows < 2*most || p.More > 0:
			// Two even tiles hide latency better than a full one and a sliver.
			rows = min(most, (rows+1)/2)
		default:
			if strips = rows / most; rows%most != 0 {
				strips--
			}
			rows, count, cNext, aNext, bNext = most, strips, most*p.CStride, most*p.AStride, 0
		}
		c, strip := p.C[i*p.CStride:], &p.A[i*p.AStride]
		if whole > 0 {
			table[(a.Panel-1)>>shift][rows-1].whole(&c[0], strip, &p.B[0], unsafe.SliceData(p.Bias), p, whole, count, cNext, aNext, bNext)
		}
		if edge > 0 {
			tiles := &table[(edge-1)>>shift][rows-1]
			last := tiles.masked
			if edge&(a.lanes-1) == 0 {
				last = tiles.whole
			}
			last(&c[whole], strip, edgeOfB, edgeOfBias, p, edge, count, cNext, aNext, bNext)
		}
		i += strips * rows
	}
}

func (a *assembly) transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	whole, i := cols&^3, 0
	for ; a.transposeLines != nil && cols > 0 && cols%(2*Group) == 0 && rows-i > Group; i += 2 * Group {
		a.transposeLines(&dst[i], dstStride, &src[i*srcStride], srcStride, min(2*Group, rows-i), cols)
	}
	for ; i < rows && whole > 0; i += Group {
		a.transposeGroup(&dst[i], dstStride, &src[i*srcStride], srcStride, min(Group, rows-i), whole)
	}
	if whole < cols {
		transpose(dst[whole*dstStride:], dstStride, src[whole:], srcStride, rows, cols-whole)
	}
}
