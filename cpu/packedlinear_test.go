package cpu

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gopipe/gopipe/device"
	"github.com/gopipe/gopipe/device/kernel"
	"github.com/gopipe/gopipe/internal/special"
)

func TestPackedLinearGivesARowTheSameBitsInAnyBatch(t *testing.T) {
	for _, size := range [][3]int{{0, 5, 3}, {1, 1, 1}, {7, 13, 43}, {103, 128, 160}, {20, 320, 550}} {
		for _, plain := range []bool{false, true} {
			verify(t, fmt.Sprint(size, plain), func(f *fixture) {
				rows, in, out := size[0], size[1], size[2]
				x, weight, epilogue := f.random(rows*in), f.random(out*in), kernel.Epilogue{}
				if !plain {
					epilogue = kernel.Epilogue{Bias: f.random(out), Activation: kernel.ReLU, Residual: f.random(rows * out)}
				}
				multiply := func(first int) device.Buffer {
					pack := special.PackWeight{W: weight, In: in, Out: out}
					pack.Packed = f.output(pack.Len())
					launch(f, pack)
					k := special.PackedLinear{
						Y: f.output((rows - first) * out), X: x.Slice(first*in, rows*in), W: pack.Packed, Rows: rows - first, In: in, Out: out, Epilogue: epilogue,
					}
					if !plain {
						k.Residual = k.Residual.Slice(first*out, rows*out)
					}
					launch(f, k)
					return k.Y
				}
				want, xs, ws := make([]float64, rows*out), doubles(x), doubles(weight)
				for i := 0; f.judge && i < len(want); i++ {
					for d := range in {
						want[i] += xs[i/out*in+d] * ws[i%out*in+d]
					}
					if !plain {
						want[i] = max(want[i]+float64(floats(epilogue.Bias)[i%out]), 0) + float64(floats(epilogue.Residual)[i])
					}
				}
				dense := multiply(0)
				if f.judge {
					f.near("Y", dense, want, sumTolerance(in))
				}
				if last := max(rows-1, 0); !slices.Equal(floats(multiply(last)), floats(dense)[last*out:]) {
					f.Error("the last row differs on its own")
				}
			})
		}
	}
}
