// Package simd holds the inner loops of the CPU kernels: once in plain Go, and once for each
// instruction set in assembly that package gen writes.
package simd

import "github.com/gopipe/gopipe/device/kernel"

//go:generate go run -tags noasm ./gen

// Set is one implementation of every loop. The plain functions of the same names say what each does.
//
// A loop runs over the length of its first slice, and the assembly does not check that the others
// are as long. An output may be the very slice that an input is. An element's result does not
// depend on its place in the slice, so work may be cut anywhere; only reductions have an order.
type Set struct {
	Name string
	// Base names the set that this one is in float32.
	Base string
	// Panel is the number of columns of B that Multiply reads side by side.
	Panel int
	// Strided says that Multiply is as fast on rows that lie a little apart as on packed ones.
	Strided bool

	Multiply   func(p *Product)
	PackPanels func(dst, src []float32, stride, rows, cols int)
	PackStrips func(dst, src []float32, stride, rows, cols int)
	Transpose  func(dst []float32, dstStride int, src []float32, srcStride, rows, cols int)
	Dots       func(dst, a []float32, aStride int, b []float32, bStride, cols int)

	Add       func(dst, a, b []float32)
	AddScaled func(dst, src []float32, scale float32)
	Scale     func(dst, src []float32, scale float32)
	Affine    func(dst, src []float32, scale, shift float32)
	AddRows   func(sums, x []float32, rows int)
	Dropout   func(rowKeys []uint64, dst, src []float32, stride, cols int, firstChannel, threshold uint32, scale float32)

	// Activate and Slope have no entry for kernel.Identity.
	Activate [Activations]func(dst, src []float32)
	Slope    [Activations]func(dst, dy, at []float32)

	Sum        func(x []float32) float32
	Max        func(x []float32) float32
	SumSquares func(x []float32) float64

	ExpSum             func(dst, src []float32, top float32) float32
	SoftmaxColumns     func(s *Scores)
	SoftmaxColumnsGrad func(s *Scores, grads, dots []float32)

	Normalize     func(stats, y, x, gain, bias []float32, epsilon float32)
	NormalizeGrad func(stats, dx, dGain, dBias, dy, x, gain, room []float32, accumulate bool)

	FixedAdd     func(total []int64, x []float32, limit float32) (outOfRange bool)
	FixedToFloat func(x []float32, total []int64)

	ToBFloat16, ToFloat16     func(dst []uint16, src []float32, scale float32)
	FromBFloat16, FromFloat16 func(dst []float32, src []uint16, scale float32)

	SparseLoops
	BFloat16Loops
	ConvLoops
	RecurrentLoops
	BatchNormLoops
	SearchLoops
	OptimizerLoops
	// Tiles is nil without a matrix unit.
	Tiles *TileLoops

	// Peak does nothing but multiply and add, for benchmarks to compare with. The plain set has none.
	Peak func(turns int) (flops int)
}

// Activations is the number of values of kernel.Activation.
const Activations = kernel.Sigmoid + 1

// Plain is the set in Go, which runs anywhere.
var Plain = &Set{
	Name: "plain", Base: "plain", Panel: plainPanel,
	Multiply: multiply, PackPanels: packPanels, PackStrips: packStrips, Transpose: transpose, Dots: dots,
	SparseLoops: plainSparse,
	Add:         add, AddScaled: addScaled, Scale: scale, Affine: affine, AddRows: addRows, Dropout: dropout,
	Activate: [Activations]func(dst, src []float32){
		kernel.ReLU: relu, kernel.GELU: activate(gelu), kernel.SiLU: activate(silu),
		kernel.Tanh: activate(tanh), kernel.Sigmoid: activate(sigmoid),
	},
	Slope: [Activations]func(dst, dy, at []float32){
		kernel.ReLU: reluSlope, kernel.GELU: slope(geluSlope), kernel.SiLU: slope(siluSlope),
		kernel.Tanh: slope(tanhSlope), kernel.Sigmoid: slope(sigmoidSlope),
	},
	Sum: sum, Max: largest, SumSquares: sumSquares,
	ExpSum: expSum, SoftmaxColumns: softmaxColumns, SoftmaxColumnsGrad: softmaxColumnsGrad,
	Normalize: normalize, NormalizeGrad: normalizeGrad,
	FixedAdd: fixedAdd, FixedToFloat: fixedToFloat,
	ToBFloat16: toBFloat16, ToFloat16: toFloat16, FromBFloat16: fromBFloat16, FromFloat16: fromFloat16,
	BFloat16Loops: plainBFloat16, ConvLoops: plainConv, RecurrentLoops: plainRecurrent, BatchNormLoops: plainBatchNorm,
	SearchLoops: plainSearch, OptimizerLoops: plainOptimizer,
}
